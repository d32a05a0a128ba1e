package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
)

var shells = []string{"bash", "zsh", "fish", "powershell"}

func (s *session) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "completion bash|zsh|fish|powershell", Short: "Print a shell's completion script", Args: cobra.ExactArgs(1), ValidArgs: shells,
		Long: `Print a shell's completion script, which knows commands, flags, runs, GPU models and the names in the configuration.
Add its line below to the shell's start-up file. Bash needs the package bash-completion, and zsh needs compinit first.`,
		Example: `  eval "$(snipe completion bash)"    # ~/.bashrc
  source <(snipe completion zsh)     # ~/.zshrc
  snipe completion fish | source     # ~/.config/fish/config.fish
  snipe completion powershell | Out-String | Invoke-Expression    # $PROFILE`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return WriteCompletion(cmd.Root(), args[0], s.printer.Out)
		},
	}
}

// WriteCompletion writes a shell's script, which asks snipe itself for the words.
func WriteCompletion(root *cobra.Command, shell string, out io.Writer) error {
	switch strings.ToLower(shell) {
	case "bash":
		return root.GenBashCompletionV2(out, true)
	case "zsh":
		return root.GenZshCompletion(out)
	case "fish":
		return root.GenFishCompletion(out, true)
	case "powershell", "pwsh":
		return root.GenPowerShellCompletionWithDesc(out)
	}
	return msg.BadFlagValue.With("flag", "SHELL", "value", shell, "detail", msg.WantChoice.With("choices", shells))
}
