package job

import (
	"io"
	"regexp"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
)

// largestScript is what Slurm takes by default.
const largestScript = 4 << 20

var (
	// directive begins a line that looks like a comment, and that the kernel or a scheduler reads.
	directive = regexp.MustCompile(`^\s*#(!|SBATCH|JSUB)`)
	// shellComment finds a # that begins a word outside quotes. Its group is what comes before.
	shellComment = regexp.MustCompile(`^((?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*?\s)??#.*`)
)

// readScript returns a batch script as UTF-8 with LF line ends: schedulers refuse what Notepad writes.
func readScript(path string) (string, error) {
	data, err := textfile.Read(path, largestScript)
	if err != nil {
		return "", err
	} else if len(data) == 0 {
		return "", io.EOF
	}
	script := textfile.Decode(data)
	err = textfile.Check(script, func(_ int, line string) string {
		return shellComment.ReplaceAllString(directive.ReplaceAllString(line, "$1"), "$1")
	})
	return strings.ToValidUTF8(script, "\uFFFD"), err
}
