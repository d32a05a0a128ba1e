package pool

import (
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// contradiction refuses a request that the named machine, which exists, cannot meet. A flag that it happens to meet is harmless,
// so that one job file serves with and without --machine.
func (n *Named) contradiction(r *job.Request) error {
	l, made := n.Lease, n.Request()
	if !l.Rented() { // a server's cards are chosen anew for each job
		return n.refuse("--on", len(r.On) > 0 && !slices.Contains(r.On, l.Account))
	}
	isModel := func(typed string) bool { return len(gpu.Match(typed, []string{l.GPU})) > 0 }
	_, memory := gpu.Memory(l.GPU, int64(l.MemoryMiB)<<20)
	tooFew, tooMany := r.Cards() > l.GPUs, r.Named && r.GPUs.Max > 0 && r.GPUs.Max < l.GPUs
	for _, c := range []struct {
		flag    string
		differs bool
	}{
		{"--type", len(r.Types) > 0 && !slices.ContainsFunc(r.Types, isModel) && !slices.Equal(r.Types, made.Types)},
		{"--min-vram", memory > 0 && !gpu.Enough(memory, r.MinVRAM)},
		{"--gpus", l.GPUs > 0 && (tooFew || tooMany)},
		{"--on", len(r.On) > 0 && !slices.Contains(r.On, l.Account)},
		{"--region", len(r.Regions) > 0 && !slices.Contains(r.Regions, l.Region) && !slices.Equal(r.Regions, made.Regions)},
		{"--instance", len(r.Instances) > 0 && !slices.Contains(r.Instances, l.Instance) && !slices.Equal(r.Instances, made.Instances)},
		{"--avoid", slices.Contains(r.Avoid, l.Host)},
		{"--image", r.Image != "" && r.Image != l.Image && r.Image != made.Image},
		{"--disk", r.Disk > made.Disk},
		{"--spot", r.Spot && !made.Spot},
	} {
		if err := n.refuse(c.flag, c.differs); err != nil {
			return err
		}
	}
	return nil
}

func (n *Named) refuse(flag string, differs bool) error {
	if !differs {
		return nil
	}
	l := n.Lease
	return msg.ContradictsMachine.With("flag", flag, "name", n.Name, "gpus", l.GPUs, "gpu", l.GPU, "account", l.Account)
}
