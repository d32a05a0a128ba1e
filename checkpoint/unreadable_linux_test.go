package checkpoint

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"
)

// ranAsNobody runs the test again as a user whom permissions bind, if this one is root.
func ranAsNobody(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 {
		return false
	}
	const nobody = 65534
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return true
}

func TestWhatMayNotBeReadIsVitalAndBlocksNothingElse(t *testing.T) {
	if ranAsNobody(t) {
		return
	}
	onShelf(t, func(s *shelf) {
		source := Source{Dir: s.dir + "/out"}
		s.write(tree{"out/folder/a": "1", "out/file": "1", "out/link": "-> ../private/w", "private/w": "1", "out/lost+found/x": "", "out/open": "1"})
		w := s.writer("r", 1, WriterOptions{})
		_, err := w.Save(s.Context(), source, AfterFailure, time.Now(), nil)
		s.must(err)

		s.write(tree{"out/file": "22", "out/open": "22"})
		for _, name := range []string{"/out/folder", "/out/file", "/private", "/out/lost+found"} {
			s.must(os.Chmod(s.dir+name, 0))
			defer func() { s.must(os.Chmod(s.dir+name, 0o700)) }()
		}
		saved, err := w.Save(s.Context(), source, AfterSuccess, time.Now(), nil)
		s.must(err)
		want := []LeftOut{{"file", whyUnreadable, true}, {"folder", whyUnreadable, true}, {"link", whyUnreadable, true}, {"lost+found", whyUnreadable, false}}
		if !slices.Equal(saved.LeftOut, want) {
			s.Errorf("left out: %v", saved.LeftOut)
		}
		s.wantLatest(tree{"folder/a": "1", "file": "1", "link": "1", "lost+found/x": "", "open": "22"})
		torn, _, err := SetAsideTorn(s.Context(), source)
		if err != nil || len(torn) > 0 {
			s.Errorf("set aside: %v, %v", torn, err)
		}
	})
}
