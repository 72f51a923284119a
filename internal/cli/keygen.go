package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/evidence"
)

func (a *app) keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen [FILE]",
		Short: "Make a key that seals runs at every stop",
		Long: `Make an Ed25519 key. The private half goes in FILE, by default the config's
signing_key or else .reins/signing.key, where Reins finds it by itself. The public
half, FILE.pub, is for whoever verifies runs. No file is overwritten.`,
		Example: `  reins keygen
  reins verify k3x9 --key .reins/signing.key.pub`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(func(_ *cobra.Command, args []string) error {
			c, err := a.loadConfig()
			if err != nil {
				return err
			}
			path := c.KeyPath()
			if len(args) > 0 {
				path = args[0]
			}
			key, private, public, err := evidence.NewKey()
			if err != nil {
				return err
			}
			for _, name := range []string{path, path + ".pub"} {
				if _, err := os.Lstat(name); err == nil {
					return usagef("%s exists already; name another file, since runs that it sealed need it to be verified", name)
				}
			}
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), writeNew(path, private, 0o600), writeNew(path+".pub", public, 0o644))
			if err != nil {
				return err
			}
			if path != c.KeyPath() {
				a.hint("to use it, set signing_key: %s in the config", path)
			}
			if a.json {
				return a.printJSON(map[string]string{"private_key_file": path, "public_key_file": path + ".pub", "public_key": hex.EncodeToString(key)})
			}
			return a.print(fmt.Sprintf("private key  %s\npublic key   %[1]s.pub\nin hex       %x\n", path, []byte(key)))
		}),
	}
}
