package runs

import (
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/internal/server/auth"
	"github.com/reins/reins/policy"
)

// agent is the engine under one policy.
type agent struct {
	engine *engine.Engine
	policy *policy.Policy
	status PolicyStatus
}

// PolicyStatus describes the policy in force.
type PolicyStatus struct {
	Digest string    `json:"digest"`
	Loaded time.Time `json:"loaded"`
	// Error says why the latest reload failed, and is empty if it did not.
	Error    string            `json:"error"`
	Warnings []string          `json:"warnings"`
	Rules    []policy.RuleInfo `json:"rules"`
}

// govern puts p in force. A run at work comes under it once its work in hand is done.
func (s *Service) govern(p *policy.Policy) (err error) {
	if p == nil {
		if p, err = policy.Load(policy.Config{}); err != nil {
			return err
		}
	}
	c := s.config.Engine
	c.Policy = p
	a := &agent{policy: p, status: PolicyStatus{Loaded: time.Now().UTC(), Rules: p.Rules(), Warnings: append([]string{}, p.Warnings()...)}}
	if a.engine, err = engine.New(c); err != nil {
		return err
	}
	a.status.Digest, _ = p.Archive()
	s.agent.Store(a)
	s.suspendAll()
	for run, e := range s.relayed.Range {
		if e != a.engine {
			run.(*engine.Run).Suspend()
		}
	}
	return nil
}

// Policy describes the policy in force. A runner is not told the rules that bind it.
func (s *Service) Policy(who auth.Identity) (PolicyStatus, error) {
	if err := need(who, "reading the policy", auth.Audit, auth.Approve, auth.Admin); err != nil {
		return PolicyStatus{}, err
	}
	return s.agent.Load().status, nil
}

// PolicyBroken reports whether the latest reload failed.
func (s *Service) PolicyBroken() bool { return s.agent.Load().status.Error != "" }

// Reload reads the policy anew. If that fails, the one in force stays, and the status
// says why.
func (s *Service) Reload(who auth.Identity) (PolicyStatus, error) {
	if err := need(who, "reloading the policy", auth.Admin); err != nil {
		return PolicyStatus{}, err
	}
	s.reloading.Lock()
	defer s.reloading.Unlock()
	kept := *s.agent.Load()
	if s.config.LoadPolicy == nil {
		return kept.status, nil
	}
	p, err := s.config.LoadPolicy()
	if err == nil {
		if digest, _ := p.Archive(); digest != kept.status.Digest {
			if err = s.govern(p); err == nil {
				s.config.Log.Info("the policy was reloaded", "policy", digest, "by", who.Name)
				return s.agent.Load().status, nil
			}
		}
	}
	if kept.status.Error = ""; err != nil {
		kept.status.Error = err.Error()
		s.config.Log.Error("the new policy is broken, so the last good one stays", "policy", kept.status.Digest, "error", err)
	}
	s.agent.Store(&kept)
	return kept.status, nil
}
