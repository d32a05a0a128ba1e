package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Cloning is how the console's clones go, and chooses among readings of what is not known.
type Cloning struct {
	// Takes is how long the data disk's copy goes on after the clone is up. The default is twice a boot.
	Takes time.Duration
	Fails bool
	// StaysOff has a clone copied while it is off, and left so.
	StaysOff bool
	// Silent lists no word of the copy, and HidesSize none of any disk's size.
	Silent, HidesSize bool
}

// The statuses of a copy.
const (
	copyRunning = "Running"
	CopyDone    = "Succeed"
	copyFailed  = "Failed"
)

func (i *Instance) image() string { return cmp.Or(i.Image, baseImages[0].id) }

func (m *AutoDL) describeDisks(row object, instance *Instance) {
	if !m.options.Cloning.HidesSize {
		row["expand_data_disk_size"] = instance.ExtraDisk
	}
	if instance.Image == privateImage {
		row["private_image_uuid"] = privateImage
	}
	row["additional_info"] = nil
	if instance.CloneOf != "" && !m.options.Cloning.Silent {
		row["additional_info"] = object{"src_instance_uuid": instance.CloneOf, "copy_data_disk_after_clone_status": instance.Copy}
	}
}

func (m *AutoDL) serveSnapshot(request consoleRequest) (any, *refusal) {
	instance := m.instance(request.Instance)
	if instance == nil {
		return nil, noSuchRecord
	}
	image := object{"image_type": "private", "image_name": "我的镜像", "cuda_version": "12.1"}
	for _, base := range baseImages {
		if base.id == instance.image() {
			image = object{"image_type": "public", "image_name": base.id, "cuda_version": base.cuda}
		}
	}
	return object{"image": image}, nil
}

func (m *AutoDL) servePreview(request consoleRequest) (any, *refusal) {
	const perGiBDay = 6
	if m.host(request.Host) == nil {
		return nil, badParameter
	}
	return object{"data_disk_info": object{"data_disk_deal_daily_price": request.ExtraDisk >> 30 * perGiBDay}}, nil
}

func (m *AutoDL) beingCloned(source *Instance) bool {
	return slices.ContainsFunc(m.instances, func(i *Instance) bool { return i.CloneOf == source.ID && i.Copy == copyRunning })
}

// serveClone takes an order with too small a disk, or with no copy of it, as the user's wish.
func (m *AutoDL) serveClone(request consoleRequest) (any, *refusal) {
	source, host := m.instance(request.Instance), m.host(request.Order.Host)
	switch {
	case source == nil || host == nil || cmp.Or(request.Order.BaseImage, request.Order.PrivateImage) != source.image():
		return nil, badParameter
	case !source.off() || m.beingCloned(source):
		return nil, wrongState
	case regionName(host.Region) != regionName(m.host(source.Host).Region):
		return nil, &refusal{"FacilityNotSupported", ""}
	}
	clone, refused := m.order(request)
	if refused != nil {
		return nil, refused
	}
	if m.options.Cloning.StaysOff {
		m.transition(clone, "created_cloning", m.options.Timing.Boot, func() {
			m.takeCards(clone, -1)
			clone.Status = "created_clone_success"
		})
	}
	if request.Order.CopyDisk {
		clone.CloneOf, clone.Copy = source.ID, copyRunning
		m.after(m.options.Timing.Boot+cmp.Or(m.options.Cloning.Takes, 2*m.options.Timing.Boot), func() { m.endCopy(source, clone) })
	}
	return clone.ID, nil
}

// endCopy takes the harder reading: a copy does not survive a stop.
func (m *AutoDL) endCopy(source, clone *Instance) {
	clone.Copy = copyFailed
	if m.options.Cloning.Fails || !clone.stoppedAt.IsZero() || clone.ExtraDisk < source.ExtraDisk {
		return
	}
	if machines, ok := m.options.Machines.(interface{ Home(id string) string }); ok {
		from, to := filepath.Join(machines.Home(source.ID), "autodl-tmp"), filepath.Join(machines.Home(clone.ID), "autodl-tmp")
		if os.MkdirAll(from, 0o700) != nil || os.CopyFS(to, os.DirFS(from)) != nil {
			return
		}
	}
	clone.Copy, clone.CopiedAt = CopyDone, time.Now()
}
