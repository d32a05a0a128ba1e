package staging

import (
	"errors"
	"os"
	"testing"
)

func TestOnlyTheAreasOfDeadProcessesAreSweptUp(t *testing.T) {
	dir := t.TempDir()
	var areas [3]*Area
	for i := range areas {
		var err error
		if areas[i], err = New(dir); err != nil {
			t.Fatal(err)
		}
		if i == 1 { // as its death would
			_ = errors.Join(areas[i].root.Close(), areas[i].lock.Close())
		}
	}
	if err := errors.Join(areas[0].Dir("alive", 0o755), areas[0].Close(), areas[2].Close()); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
