package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/front/help"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// roffEscapes keep what people copy as they would type it.
var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)

type roff struct{ strings.Builder }

// put writes a request, and then lines of text.
func (r *roff) put(request string, lines ...string) {
	r.WriteString(request + "\n")
	for _, line := range lines {
		line = roffEscapes.Replace(line)
		if strings.HasPrefix(line, ".") {
			line = `\&` + line
		}
		r.WriteString(line + "\n")
	}
}

func (r *roff) verbatim(lines ...string) {
	if len(lines) > 0 {
		r.put(".PP\n.RS 4\n.nf", lines...)
		r.put(".fi\n.RE")
	}
}

func (r *roff) about(page help.Page) {
	for _, paragraph := range page.About {
		if strings.HasPrefix(paragraph, " ") {
			r.verbatim(strings.TrimSpace(paragraph))
		} else if paragraph != "" {
			r.put(".PP", paragraph)
		}
	}
}

func (r *roff) list(section help.Section) {
	for _, entry := range section.Entries {
		r.put(".TP\n"+`\fB`+roffEscapes.Replace(entry.Term)+`\fR`, entry.Text)
	}
}

// Man returns snipe(1), which has every command. It has no date, so that a build can be repeated.
func Man(root *cobra.Command) string {
	var r roff
	page := help.Of(root, msg.English)
	r.put(`.TH SNIPE 1 "" snipe "User Commands"` + "\n.nh\n.ad l")
	r.put(".SH NAME", root.Name()+" - "+strings.ToLower(root.Short[:1])+root.Short[1:])
	r.put(".SH SYNOPSIS\n.nf", page.Usage...)
	r.put(".fi\n.SH DESCRIPTION", page.About...)
	r.put(".SH EXAMPLES\n.nf", page.Examples...)
	r.put(".fi\n.SH OPTIONS")
	sections, _ := flagsOf(root, page)
	for _, section := range sections {
		r.put(fmt.Sprintf(".SS %q", strings.TrimSuffix(section.Title, ":")))
		r.list(section)
	}
	r.put(".SH COMMANDS")
	help.Walk(root, func(cmd *cobra.Command) {
		if cmd == root {
			return
		}
		page := help.Of(cmd, msg.English)
		r.put(`.SS "`+roffEscapes.Replace(cmd.CommandPath())+"\"\n.nf", page.Usage...)
		r.put(".fi")
		r.about(page)
		r.verbatim(page.Examples...)
		sections, asRun := flagsOf(cmd, page)
		for _, section := range sections {
			r.list(section)
		}
		if asRun {
			r.put(".PP", "It also takes the flags under OPTIONS.")
		}
	})
	for _, section := range help.Topics(msg.English) {
		r.put(fmt.Sprintf(".SH %q", strings.ToUpper(strings.TrimSuffix(section.Title, ":"))))
		r.list(section)
	}
	return r.String()
}
