package server

import (
	"net/http"
	"time"

	"github.com/reins/reins/internal/server/auth"
)

func serveMe(w http.ResponseWriter, r request) error {
	return respond(w, http.StatusOK, struct {
		Name  string   `json:"name"`
		Roles []string `json:"roles"`
	}{r.who.Name, r.who.Roles})
}

func (s *Server) policy(w http.ResponseWriter, r request) error {
	status, err := s.config.Runs.Policy(r.who)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, status)
}

func (s *Server) reload(w http.ResponseWriter, r request) error {
	status, err := s.config.Runs.Reload(r.who)
	if err != nil {
		return err
	} else if status.Error != "" {
		return failure(http.StatusUnprocessableEntity, "broken_policy", "the last good policy stays in force, because the new one is broken: %s", status.Error)
	}
	return respond(w, http.StatusOK, status)
}

func (s *Server) tokens(w http.ResponseWriter, r request) error {
	tokens, err := s.config.Auth.Tokens(r.Context())
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, struct {
		Tokens []auth.Token `json:"tokens"`
	}{append([]auth.Token{}, tokens...)})
}

type tokenBody struct {
	Name    string    `json:"name"`
	Roles   []string  `json:"roles"`
	Expires time.Time `json:"expires,omitzero"`
}

func (s *Server) createToken(w http.ResponseWriter, r request) error {
	var body tokenBody
	if err := r.decode(&body); err != nil {
		return err
	}
	secret, err := s.config.Auth.CreateToken(r.Context(), auth.Token{Name: body.Name, Roles: body.Roles, Expires: body.Expires})
	if err != nil {
		return err
	}
	s.config.Log.Info("a token was made through the API", "name", body.Name, "by", r.who.Name)
	return respond(w, http.StatusCreated, struct {
		tokenBody
		Token string `json:"token"`
	}{body, secret})
}

func (s *Server) revokeToken(w http.ResponseWriter, r request) error {
	if err := s.config.Auth.RevokeToken(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	s.config.Log.Info("a token was revoked through the API", "name", r.PathValue("name"), "by", r.who.Name)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
