package help

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Translate words all commands and flags in that language. What has no translation stays English.
func Translate(root *cobra.Command, lang msg.Lang) {
	if lang != msg.Chinese {
		return
	}
	// The run's flags are shared with other commands, which have them under the same English.
	ofRun := map[string]string{}
	Walk(root, func(cmd *cobra.Command) {
		chinese := msg.ChineseHelp[cmd.CommandPath()]
		cmd.Short, cmd.Long = cmp.Or(chinese.Short, cmd.Short), cmp.Or(chinese.Long, cmd.Long)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if cmd == root {
				ofRun[flag.Usage] = chinese.Flags[flag.Name]
			}
			var ofParent string
			if cmd != root && cmd.Parent() != root {
				ofParent = msg.ChineseHelp[cmd.Parent().CommandPath()].Flags[flag.Name]
			}
			flag.Usage = cmp.Or(chinese.Flags[flag.Name], ofRun[flag.Usage], ofParent, flag.Usage)
		})
	})
}

func phrase(english string, lang msg.Lang) string {
	if lang == msg.Chinese {
		return cmp.Or(msg.ChineseHeadings[english], english)
	}
	return english
}
