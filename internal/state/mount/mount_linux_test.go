package mount

import (
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestKinds(t *testing.T) {
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(`22 1 8:1 / / rw - ext4 /dev/sda1 rw
30 22 0:40 / /home rw - autofs auto.home rw,fd=7
31 30 0:41 / /home rw - nfs4 head:/home rw,vers=4.2,hard,local_lock=none
32 22 0:42 / /old\040nas rw - nfs nas:/x rw,vers=3,nolock,local_lock=all
33 22 0:43 / /posix rw - nfs nas:/y rw,vers=3,local_lock=posix
34 22 0:44 / /lustre rw - lustre 10.0.0.1@o2ib:/a rw,flock,lazystatfs
35 22 0:45 / /scratch rw - lustre 10.0.0.1@o2ib:/b rw,localflock
36 31 0:46 / /home/me/remote rw - fuse.sshfs me@far: rw,user_id=0
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]Kind{
		"/root/state": Local, "/homework": Local, "/home": Locked, "/home/me/state": Locked, "/lustre/me": Locked,
		"/old nas/me": Unlocked, "/posix/me": Unlocked, "/scratch/me": Unlocked, "/home/me/remote/state": Unlocked,
	} {
		if got := kindIn(mounts, dir); got != want {
			t.Errorf("%s is of kind %d, want %d", dir, got, want)
		}
	}
}
