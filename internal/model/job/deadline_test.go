package job

import (
	"os"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func settleLine(line string) (*Draft, error) {
	d, err := Parse(line + " -- train")
	if err != nil {
		return d, err
	}
	return d, d.Settle("/", os.LookupEnv)
}

func TestADeadlineIsALengthATimeOfDayOrADate(t *testing.T) {
	start := time.Date(2027, 1, 5, 1, 0, 0, 0, time.UTC) // 09:00 in Shanghai
	for text, want := range map[string]time.Duration{"60h": 60, "2d": 48, "8:00": 23, "10:00": 1, "2027-01-07T09:00": 48, "2027-01-05T04:00:00+01:00": 2, "0s": 0, "soon": 0, "2027-01-07": 0} {
		j, err := settleLine("--checkpoint out --store s --work 1h --timezone Asia/Shanghai --deadline " + text)
		if got := j.DueAfter(start).Sub(start); (err != nil) != (want == 0) || err == nil && got != want*time.Hour {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
}

func TestADeadlineNeedsItsFlags(t *testing.T) {
	for line, want := range map[string]*msg.Template{
		"--deadline 2h": msg.FlagNeeds, "--work 1h": msg.FlagNeeds, "--changeover 1m": msg.FlagNeeds,
		"--deadline 2h --work 1h --checkpoint out": msg.DeadlineNeedsStore, "--deadline 2h --work 1h --instance mine": msg.FlagsClash,
	} {
		if _, err := settleLine(line); !want.Is(err) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
