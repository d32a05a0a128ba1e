package compshare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// list is a reply whose rows are in one field.
type list[Row any] struct {
	field string
	rows  []Row
	found bool
}

func (l *list[Row]) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil || fields[l.field] == nil {
		return err
	}
	l.found = true
	return json.Unmarshal(fields[l.field], &l.rows)
}

func (l *list[Row]) whole() bool { return l.found }

func readList[Row any](ctx context.Context, m *market, action string, given params, field string) ([]Row, error) {
	reply := list[Row]{field: field}
	err := m.call(ctx, wire.Reads, action, given, &reply)
	return reply.rows, err
}

// catalogue reads a list that rarely changes. A process keeps it.
func catalogue[Row any](ctx context.Context, m *market, action string, given params, field string) ([]Row, error) {
	key := fmt.Sprint(action, given)
	kept, _ := m.catalogues.Load(key)
	if rows, ok := kept.([]Row); ok {
		return rows, nil
	}
	rows, err := wire.Cached(m.client, key, func() ([]Row, error) { return readList[Row](ctx, m, action, given, field) })
	if err == nil && len(rows) > 0 {
		m.catalogues.Store(key, rows)
	}
	return rows, err
}

type zone struct {
	Region, Zone, Describe string
	// IsPod is set for a zone that has containers in place of virtual machines.
	IsPod                 bool
	UnsupportedImageTypes []string
}

func (z zone) params() params { return params{"Region": z.Region, "Zone": z.Zone} }

// takes reports whether the zone runs images of that type. A container cannot boot a system image.
func (z zone) takes(imageType string) bool {
	return !slices.Contains(z.UnsupportedImageTypes, imageType) && (!z.IsPod || imageType != "System")
}

// firstRegion is named by calls that want a region and answer for all.
const firstRegion = "cn-wlcb"

func (m *market) zones(ctx context.Context) ([]zone, error) {
	zones, err := catalogue[zone](ctx, m, "DescribeCompShareSupportZone", params{"Region": firstRegion}, "ZoneInfo")
	if err == nil && len(zones) == 0 {
		err = provider.Errorf(provider.ErrUnavailable, "the market lists no zone")
	}
	return zones, err
}

func regionsOf(zones []zone) (regions []string) {
	for _, z := range zones {
		if !slices.Contains(regions, z.Region) {
			regions = append(regions, z.Region)
		}
	}
	return regions
}

// zonesNamed takes regions, zones and their Chinese names. None means all.
func (m *market) zonesNamed(ctx context.Context, names []string) ([]zone, error) {
	zones, err := m.zones(ctx)
	if err != nil || len(names) == 0 {
		return zones, err
	}
	var known []string
	for _, z := range zones {
		known = append(known, z.Region, z.Zone, z.Describe)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, &provider.NameError{Field: "region", Name: name, Known: known}
		}
	}
	return slices.DeleteFunc(slices.Clone(zones), func(z zone) bool {
		return !slices.Contains(names, z.Region) && !slices.Contains(names, z.Zone) && !slices.Contains(names, z.Describe)
	}), nil
}

// machineType is a GPU model in a zone, with the shapes that it is sold in. It says nothing of stock.
type machineType struct {
	Name, Zone     string
	GraphicsMemory struct{ Value int64 }
	MachineSizes   []struct {
		Gpu        int
		Collection []struct {
			CPU    int `json:"Cpu"`
			Memory []int
		}
	}
	Disks []struct{ BootDisk []diskType }
}

// diskType has its sizes in GB, or 0 where there is no limit.
type diskType struct {
	Name                     string
	MinimalSize, MaximalSize int64
}

// usualDiskType is what the vendor's own client orders.
const usualDiskType = "CLOUD_SSD"

// bootDisk returns the usual type, unless the catalogue has only others.
func (t machineType) bootDisk() diskType {
	var all []diskType
	for _, group := range t.Disks {
		all = append(all, group.BootDisk...)
	}
	if len(all) == 0 {
		return diskType{Name: usualDiskType}
	}
	return all[max(slices.IndexFunc(all, func(d diskType) bool { return d.Name == usualDiskType }), 0)]
}

func (t machineType) model() provider.Model {
	return provider.Model{Name: t.Name, MemoryBytes: t.GraphicsMemory.Value << 30}
}

// shape is the size of an instance.
type shape struct {
	GPUs     int `json:"Gpu"`
	CPUs     int `json:"Cpu"`
	MemoryGB int `json:"Mem"`
}

// smallest returns the least shape with that many cards.
func (t machineType) smallest(gpus int) (shape, bool) {
	var shapes []shape
	for _, size := range t.MachineSizes {
		for _, cores := range size.Collection {
			if size.Gpu == gpus && len(cores.Memory) > 0 {
				shapes = append(shapes, shape{gpus, cores.CPU, slices.Min(cores.Memory)})
			}
		}
	}
	if len(shapes) == 0 {
		return shape{}, false
	}
	return slices.MinFunc(shapes, func(a, b shape) int { return cmp.Or(a.CPUs-b.CPUs, a.MemoryGB-b.MemoryGB) }), true
}

// machineTypes returns one region's: whether a region answers for the others is not known.
func (m *market) machineTypes(ctx context.Context, region, chargeType string) ([]machineType, error) {
	kind := map[string]string{postpay: "uhost", spot: "spot"}[chargeType]
	return catalogue[machineType](ctx, m, "DescribeAvailableCompShareInstanceTypes", params{"Region": region, "InstanceType": kind}, "AvailableInstanceTypes")
}

type image struct {
	ID           string `json:"CompShareImageId"`
	Name, Status string
}

// image takes any image's id, or else the name of one of the platform's that the zone can run, or a part of it.
func (m *market) image(ctx context.Context, z zone, name string) (image, error) {
	if strings.HasPrefix(name, "compshareImage-") {
		return image{ID: name, Name: name}, nil
	}
	name = cmp.Or(name, "torch")
	var known []string
	// A list is of one type, and which of them has the frameworks is not certain.
	for _, imageType := range []string{"System", "App"} {
		if !z.takes(imageType) {
			continue
		}
		images, err := catalogue[image](ctx, m, "DescribeCompShareImages", z.params().with(params{"ImageType": imageType, "Limit": "100"}), "ImageSet")
		if err != nil {
			return image{}, err
		}
		var best image
		for _, i := range images {
			if i.Status != "Available" {
				continue
			}
			known = append(known, i.Name)
			if i.Name == name || best.ID == "" && strings.Contains(strings.ToLower(i.Name), strings.ToLower(name)) {
				best = i
			}
		}
		if best.ID != "" {
			return best, nil
		}
	}
	return image{}, &provider.NameError{Field: "image", Name: name, Known: known}
}

// projectID is the configured project, or else the account's default.
func (m *market) projectID(ctx context.Context) (string, error) {
	if m.project != "" {
		return m.project, nil
	}
	type project struct {
		ID        string `json:"ProjectId"`
		IsDefault bool
	}
	projects, err := catalogue[project](ctx, m, "GetProjectList", nil, "ProjectSet")
	if at := slices.IndexFunc(projects, func(p project) bool { return p.IsDefault }); at >= 0 {
		return projects[at].ID, nil
	}
	return "", cmp.Or(err, provider.Wrap(provider.ErrRefused, msg.NoDefaultProject.With()))
}
