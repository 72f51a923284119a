package config

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reins/reins/internal/evidence"
)

const defaultKey = ".reins/signing.key"

// KeyPath returns where the signing key is, or would be.
func (c *Config) KeyPath() string { return c.resolve(cmp.Or(c.KeyFile, defaultKey)) }

// SigningKey returns the key that seals runs, or nil if there is none.
func (c *Config) SigningKey() (crypto.Signer, error) {
	key, err := evidence.ReadPrivateKey(c.KeyPath())
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && c.KeyFile == "":
		return nil, nil
	case missing:
		return nil, c.at(fmt.Errorf(`there is no signing key %s; make one with "reins keygen"`, c.KeyPath()), "signing_key")
	case err != nil:
		return nil, err
	}
	return key, nil
}
