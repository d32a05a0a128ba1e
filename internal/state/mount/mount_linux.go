package mount

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// KindOf returns the kind of the file system that has an existing folder, given by its absolute path.
func KindOf(dir string) Kind {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Unlocked
	}
	mounts, _ := mountinfo.GetMounts(nil) // without the table the file system is not known
	return kindIn(mounts, dir)
}

func kindIn(mounts []*mountinfo.Info, dir string) Kind {
	holder := &mountinfo.Info{}
	for _, m := range mounts { // a later mount covers an earlier one at the same place
		if strings.HasPrefix(dir+"/", strings.TrimSuffix(m.Mountpoint, "/")+"/") && len(m.Mountpoint) >= len(holder.Mountpoint) {
			holder = m
		}
	}
	options := strings.Split(holder.VFSOptions, ",")
	switch holder.FSType {
	case "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "tmpfs", "ramfs", "overlay", "ecryptfs", "ntfs3", "fuseblk", "exfat", "vfat":
		return Local
	case "nfs", "nfs4":
		if !slices.ContainsFunc(options, keepsLocksLocal) {
			return Locked
		}
	case "lustre":
		if slices.Contains(options, "flock") {
			return Locked
		}
	case "ceph":
		return Locked
	}
	return Unlocked
}

func keepsLocksLocal(nfsOption string) bool {
	return nfsOption == "nolock" || strings.HasPrefix(nfsOption, "local_lock=") && nfsOption != "local_lock=none"
}
