//go:build unix

package replica

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/filestamp"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

type tree = testfiles.Tree

// pair is a folder and its copy.
type pair struct {
	*testing.T
	source string
	copy   Copy
	last   Listing
	shared bool
	// exchanges and wire are those of the latest update. cutAt, if set, breaks each exchange after that many bytes.
	exchanges, wire, cutAt int
}

func newPair(t *testing.T, files tree) *pair {
	t.Helper()
	return &pair{T: t, source: files.Write(t, t.TempDir()), copy: Copy{Dir: t.TempDir(), Records: Records{Dir: t.TempDir()}}}
}

func (p *pair) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) prepare() *Update {
	p.Helper()
	bundle, err := transfer.Workdir(p.source, transfer.Secrets{})
	p.must(err)
	u := &Update{Bundle: bundle, Listing: NewListing(bundle.Entries()), Last: p.last, Source: p.source, Shared: p.shared}
	p.last, p.exchanges, p.wire = u.Listing, 0, 0
	return u
}

func (p *pair) exchange(write func(io.Writer) error, answer io.Writer) error {
	var sent bytes.Buffer
	p.must(write(&sent))
	if p.cutAt > 0 && sent.Len() > p.cutAt {
		sent.Truncate(p.cutAt)
	}
	p.exchanges, p.wire = p.exchanges+1, p.wire+sent.Len()
	return p.copy.Receive(p.Context(), &sent, answer)
}

// update checks what an update reports: the files that travelled, were deleted, stayed edited, and were set aside.
func (p *pair) update(want string) Report {
	p.Helper()
	u := p.prepare()
	p.must(u.Run(p.exchange))
	var displaced []string
	for _, names := range u.Report.Displaced {
		displaced = append(displaced, names...)
	}
	if got := fmt.Sprint(u.Report.Files, u.Report.Deleted, u.Report.Edited, displaced); got != want {
		p.Fatalf("the update reports %s, want %s", got, want)
	}
	return u.Report
}

func random(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return "x" + string(data[1:])
}

func TestAnEditTakesOneExchangeAndLeavesNoTrace(t *testing.T) {
	files := tree{"a.py": "one", "pkg/b.py": "b", "pkg/empty": "", "link": "-> a.py", "run.sh": "#!/bin/sh"}
	p := newPair(t, files)
	p.update("4 [] [] []")
	files["a.py"] = "second"
	tree{"a.py": "second"}.Write(t, p.source)
	if p.update("1 [] [] []"); p.exchanges != 1 {
		t.Errorf("it took %d exchanges", p.exchanges)
	}
	files.Check(t, p.copy.Dir)
	if items, _ := os.ReadDir(p.copy.Dir); len(items) != 4 {
		t.Errorf("the copy has %v", items)
	}
	if info, _ := os.Stat(p.copy.Dir + "/run.sh"); info.Mode().Perm() != 0o755 {
		t.Errorf("the script has mode %v", info.Mode())
	}
}

func TestEditsInTheCopyAreNeverLost(t *testing.T) {
	p := newPair(t, tree{"there": "1", "both": "1", "alike": "1", "touched": "1", "dropped": "1", "old/gone": "1", "lost": "1", "big/ignored": "1"})
	p.update("8 [] [] []")
	tree{"there": "theirs", "both": "theirs", "alike": "same", "touched": "theirs", "dropped": "theirs", "new": "theirs"}.Write(t, p.copy.Dir)
	tree{"both": "ours", "alike": "same", ".snipeignore": "big\n"}.Write(t, p.source)
	later := time.Now().Add(time.Hour)
	p.must(errors.Join(os.Chtimes(p.source+"/touched", later, later), os.Chtimes(p.source+"/alike", later, later),
		os.Remove(p.source+"/dropped"), os.RemoveAll(p.source+"/old"), os.Remove(p.copy.Dir+"/lost")))
	want := tree{"there": "theirs", "both": "ours", "alike": "same", "touched": "theirs", "dropped": "theirs", "new": "theirs", "lost": "1", "big/ignored": "1", ".snipeignore": "big\n"}
	for aside := range p.update("5 [old/gone] [dropped there touched] [both]").Displaced {
		want[filepath.Base(aside)+"/both"] = "theirs"
	}
	want.Check(t, p.copy.Dir)
	p.update("0 [] [there touched] []")
}

func TestWithoutARecordNothingIsDeletedOrSentTwice(t *testing.T) {
	p := newPair(t, tree{"same": random(1 << 20), "differs": "1", "gone": "1"})
	p.update("3 [] [] []")
	p.copy.Records = Records{Dir: t.TempDir()}
	tree{"differs": "22"}.Write(t, p.source)
	p.must(errors.Join(os.Remove(p.source+"/gone"), os.Chtimes(p.copy.Dir+"/same", time.Unix(1, 0), time.Unix(1, 0))))
	p.update("1 [] [] [differs]")
	p.must(os.Remove(p.source + "/same"))
	p.update("0 [] [] []")
}

func TestAFileThatIsSwappedForOneOfTheSameSizeAndTimeIsSent(t *testing.T) {
	p := newPair(t, tree{"a": "aaa", "b": "bbb"})
	p.must(errors.Join(os.Chtimes(p.source+"/a", time.Unix(1, 0), time.Unix(1, 0)), os.Chtimes(p.source+"/b", time.Unix(1, 0), time.Unix(1, 0))))
	p.update("2 [] [] []")
	p.must(os.Rename(p.source+"/b", p.source+"/a"))
	p.update("1 [b] [] []")
	tree{"a": "bbb"}.Check(t, p.copy.Dir)
}

func TestFilesFoldersAndLinksMayTakeEachOthersPlace(t *testing.T) {
	p := newPair(t, tree{"a": "file", "b/x": "in a folder", "c": "-> b", "d": "file"})
	p.update("3 [] [] []")
	p.must(os.RemoveAll(p.source))
	next := tree{"a/x": "in a folder", "b": "file", "c/y": "in a folder", "d": "-> a"}
	next.Write(t, p.source)
	p.update("3 [a b/x c] [] []")
	next.Check(t, p.copy.Dir)

	p.must(errors.Join(os.RemoveAll(p.source), os.Mkdir(p.source, 0o700)))
	p.update("0 [] [] []") // as when a disk is not mounted
	next.Check(t, p.copy.Dir)
}

func TestAnInterruptedUpdateCarriesOnInTheMiddleOfAFile(t *testing.T) {
	files := tree{"a": random(1 << 20), "b": random(4 << 20)}
	p := newPair(t, files)
	p.cutAt = 4 << 20
	if err := p.prepare().Run(p.exchange); err == nil {
		t.Fatal("a broken update has succeeded")
	}
	if _, err := os.Stat(p.copy.Dir + "/b"); err == nil {
		t.Error("half a file is in place")
	}
	p.cutAt = 0
	if p.update("1 [] [] []"); p.wire > 3<<19 {
		t.Errorf("%d bytes were sent for the last MiB", p.wire)
	}
	files.Check(t, p.copy.Dir)
}

func TestADeadConnectionDoesNotHoldUpTheNextUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := tree{"a": random(2 << 20)}
		p := newPair(t, files)
		r, w := io.Pipe()
		defer w.Close()
		_ = p.prepare().Run(func(write func(io.Writer) error, answer io.Writer) error {
			if p.exchanges == 0 {
				return p.exchange(write, answer)
			}
			var sent bytes.Buffer
			p.must(write(&sent))
			go func() { _ = p.copy.Receive(t.Context(), r, io.Discard) }()
			_, _ = w.Write(sent.Bytes()[:1<<20])
			return io.ErrClosedPipe
		})
		synctest.Wait()
		p.update("1 [] [] []")
		files.Check(t, p.copy.Dir)
	})
}

func TestAnotherCopyOnTheMachineSparesTheTransfer(t *testing.T) {
	for _, shared := range []bool{false, true} {
		files := tree{"set/a": random(1 << 20), "spoilt": "right"}
		p := newPair(t, files)
		p.shared = shared
		p.update("2 [] [] []")
		first := tree{"spoilt": "changed by a job"}.Write(t, p.copy.Dir)
		p.copy.Dir = t.TempDir()
		p.update("1 [] [] []")
		files.Check(t, p.copy.Dir)
		one, _ := os.Stat(first + "/set/a")
		other, _ := os.Stat(p.copy.Dir + "/set/a")
		if os.SameFile(one, other) != shared || p.wire > 2000 {
			t.Errorf("shared is %v: %d bytes were sent, and the files are one: %v", shared, p.wire, os.SameFile(one, other))
		}
	}
}

func TestACheckpointThatCameAsDataIsNotShared(t *testing.T) {
	for _, keeper := range []int{0, 1} {
		p := newPair(t, tree{"last.pt": "start"})
		p.shared = true
		var dirs []string
		for i, want := range []string{"1 [] [] []", "0 [] [] []"} {
			p.copy.Dir, p.copy.Keep, p.last = t.TempDir(), func(string) bool { return i == keeper }, nil
			p.update(want)
			dirs = append(dirs, p.copy.Dir)
		}
		tree{"last.pt": "trained"}.Write(t, dirs[keeper])
		tree{"last.pt": "start"}.Check(t, dirs[1-keeper])
	}
}

func TestServersThatShareAHomeFolderKeepTheirOwnDisksApart(t *testing.T) {
	p := newPair(t, tree{"a": "one"})
	disk, err := os.MkdirTemp("/dev/shm", "replica-") //nolint:usetesting // it has to be another file system
	if err != nil {
		t.Skip("there is no second file system")
	}
	defer func() { _ = os.RemoveAll(disk) }()
	if filestamp.SameDisk(disk, p.copy.Records.Dir) {
		t.Skip("there is no second file system")
	}
	on := func(host, want string) {
		_ = os.Rename(disk+"/"+host, disk+"/job")
		p.copy.Dir, p.copy.Records.Host, p.last = disk+"/job", host, nil
		p.update(want)
		p.must(os.Rename(disk+"/job", disk+"/"+host))
	}
	on("gpu1", "1 [] [] []")
	tree{"a": "second"}.Write(t, p.source)
	on("gpu2", "1 [] [] []")
	on("gpu1", "1 [] [] []")
	tree{"a": "second"}.Check(t, disk+"/gpu1")
}

func TestAFileThatChangesOrGoesAfterItWasListedEndsNothing(t *testing.T) {
	p := newPair(t, tree{"log": "1", "swap": "1"})
	u := p.prepare()
	tree{"log": "123"}.Write(t, p.source)
	p.must(os.Remove(p.source + "/swap"))
	p.must(u.Run(p.exchange))
	tree{"log": "123"}.Check(t, p.copy.Dir)
	p.update("0 [] [] []")
}

func TestAReceiverGetsOnlyWhatWasListed(t *testing.T) {
	p := newPair(t, tree{"a": "1", ".env": "KEY=1"})
	p.must(p.prepare().Run(func(_ func(io.Writer) error, answer io.Writer) error {
		if p.exchanges++; p.exchanges > 1 {
			t.Fatal("the request was served")
		}
		return reply{Needs: []need{{Name: ".env"}, {Name: strings.Repeat("../", 3) + "x"}}}.write(answer)
	}))
}
