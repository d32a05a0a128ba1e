package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// firstAsk keeps the ids of asks apart from those of their hosts.
	firstAsk        = 500_000
	vastDiskGB      = 500
	vastStorageCost = 0.18 // dollars per GB and month
	vastPageSize    = 25
)

// vastComputeCaps is each model's compute capability, times 100.
var vastComputeCaps = map[string]int{
	"RTX 4090": 890, "RTX 4090S": 890, "RTX 3090": 860, "RTX 3090 Ti": 860, "RTX 5090": 1200,
	"A100 PCIE": 800, "A100 SXM4": 800, "H100 SXM": 900, "Tesla T4": 750, "Tesla V100": 700,
}

func (h *vastHost) memoryMiB() int { return cmp.Or(memoryGiB(h.Model), 24) * 1024 }

func (m *Vast) serveModels(vastRequest) vastReply {
	var names []string
	for name := range vastComputeCaps {
		names = append(names, name)
	}
	for _, host := range m.hosts {
		names = append(names, host.Model)
	}
	slices.Sort(names)
	return vastOK(object{"gpu_names": slices.Compact(names)})
}

// hostFields are what an offer and an instance share. The prices are sums of floats, noise included.
func (h *vastHost) hostFields(rate, minBid int, diskGB float64) object {
	disk := diskGB * vastStorageCost / 720
	return object{
		"machine_id": h.ID, "gpu_name": h.Model, "num_gpus": h.GPUs, "gpu_ram": h.memoryMiB() - 12, "geolocation": "Somewhere, " + h.Country,
		"gpu_arch": "nvidia", "cpu_arch": "amd64", "cpu_cores": nil, "cuda_max_good": 12.8, "compute_cap": cmp.Or(vastComputeCaps[h.Model], 860),
		"min_bid": dollars(minBid), "dph_base": dollars(rate) + disk - disk, "dph_total": dollars(rate) + disk, "storage_cost": vastStorageCost,
		"inet_up_cost": 0.004, "inet_down_cost": 0.003, "reliability2": 0.994, "direct_port_count": 12,
	}
}

func (m *Vast) serveOffers(request vastRequest) vastReply {
	var search struct {
		Type    string  `json:"type"`
		Limit   int     `json:"limit"`
		Storage float64 `json:"allocated_storage"`
	}
	var filters object
	if json.Unmarshal(request.body, &search) != nil || json.Unmarshal(request.body, &filters) != nil {
		return vastInvalid("Invalid json body")
	}
	m.polls++
	m.settle()
	rate := func(host *vastHost) int {
		if search.Type == "bid" {
			return m.minBid(host, nil)
		}
		return host.Price * 1000
	}
	offers := []object{}
	for _, host := range slices.SortedStableFunc(slices.Values(m.hosts), func(a, b *vastHost) int { return rate(a) - rate(b) }) {
		row := host.hostFields(rate(host), m.minBid(host, nil), cmp.Or(search.Storage, 8))
		row["id"], row["rentable"], row["verified"], row["disk_space"] = firstAsk+host.ID, m.rentable(host), true, vastDiskGB
		row["external"], row["rented"] = false, m.holder(host) != nil // the vendor's client filters on both
		row["duration"], row["inet_down"] = cmp.Or(host.Contract, 30*24*time.Hour).Seconds(), cmp.Or(host.Download, 900)
		if host.ID == m.malformed {
			row["gpu_ram"] = "?"
		}
		if passes(row, filters) && len(offers) < cmp.Or(search.Limit, 64) {
			offers = append(offers, row)
		}
	}
	return vastOK(object{"offers": offers})
}

// passes applies the filters, which are the search's fields of the form {op: value}.
func passes(row, search object) bool {
	for field, filter := range search {
		ops, _ := filter.(object)
		have := fmt.Sprint(row[field])
		if field == "geolocation" {
			have = have[strings.LastIndex(have, " ")+1:]
		}
		for op, want := range ops {
			if !holds(have, op, want) {
				return false
			}
		}
	}
	return true
}

// holds compares as text or as numbers, since the vendor's client sends numbers as strings.
func holds(have, op string, want any) bool {
	list, _ := want.([]any)
	listed := slices.ContainsFunc(list, func(item any) bool { return fmt.Sprint(item) == have })
	a, errA := strconv.ParseFloat(have, 64)
	b, errB := strconv.ParseFloat(fmt.Sprint(want), 64)
	order := cmp.Compare(a, b)
	if errA != nil || errB != nil {
		order = cmp.Compare(have, fmt.Sprint(want))
	}
	return map[string]bool{
		"eq": order == 0, "neq": order != 0, "gt": order > 0, "gte": order >= 0, "lt": order < 0, "lte": order <= 0, "in": listed, "notin": !listed,
	}[op]
}

func (*Vast) serveDeadList(vastRequest) vastReply {
	return vastReply{http.StatusOK, object{"success": false, "error": "deprecated_endpoint"}}
}

func (m *Vast) serveInstances(request vastRequest) vastReply {
	m.polls++
	m.settle()
	limit, err := strconv.Atoi(cmp.Or(request.query.Get("limit"), strconv.Itoa(vastPageSize)))
	if err != nil || limit <= 0 {
		limit = 5
	}
	after := number(strings.TrimPrefix(request.query.Get("after_token"), "after+"))
	rows, total := []object{}, 0
	var last string
	var next any
	for _, instance := range slices.SortedFunc(slices.Values(m.instances), func(a, b *VastInstance) int { return number(a.ID) - number(b.ID) }) {
		if time.Now().Before(instance.listedAt) {
			continue
		}
		total++
		switch {
		case number(instance.ID) <= after:
		case len(rows) < min(limit, vastPageSize):
			rows, last = append(rows, m.instanceRow(instance)), instance.ID
		default:
			next = "after+" + last // opaque, and in need of escaping
		}
	}
	return vastOK(object{"success": true, "instances": rows, "next_token": next, "instances_found": len(rows), "total_instances": total})
}

func number(id string) int {
	n, _ := strconv.Atoi(id) // 0 comes before every id
	return n
}

func (m *Vast) serveInstance(request vastRequest) vastReply {
	if instance := m.instance(request.id); instance != nil {
		return vastOK(object{"instances": m.instanceRow(instance)})
	}
	return vastOK(object{"instances": nil})
}

func (m *Vast) instanceRow(instance *VastInstance) object {
	host := m.host(instance.Host)
	minBid := m.minBid(host, instance)
	if m.options.MinBidIsOwnBid {
		minBid = m.minBid(host, nil)
	}
	row := host.hostFields(instance.rate, minBid, instance.DiskGB)

	// One that waits for its host looks like one that was stopped.
	goal := "stopped"
	if instance.Wanted && instance.Status != "stopped" {
		goal = "running"
	}
	row["actual_status"], row["status_msg"] = instance.Status, nil
	row["intended_status"], row["cur_state"], row["next_state"] = goal, goal, goal
	switch {
	case instance.Status == "stopping": // there is no such word on the wire
		row["actual_status"] = "running"
	case instance.Status == "stopped" && instance.Boots%2 == 1: // both spellings have been seen
		row["actual_status"] = "exited"
	case instance.Status == "loading" && instance.Boots > 0: // the last boot's end shows until the container is back
		row["actual_status"] = "exited"
	case instance.Status == "created":
		row["status_msg"] = "Error response from daemon: failed to create task for container: OCI runtime create failed"
	case instance.Status == "loading" && instance.Boots == 0 && time.Since(instance.createdAt) < m.options.Timing.Boot/4:
		row["actual_status"] = nil
	}

	row["id"], row["label"], row["is_bid"], row["num_gpus"] = number(instance.ID), nil, instance.Spot, instance.GPUs
	if instance.Label != "" {
		row["label"] = instance.Label
	}
	// start_date stays that of the order at later starts, which is the harder reading.
	row["start_date"], row["disk_space"] = float64(instance.createdAt.UnixMilli())/1000, instance.DiskGB
	row["image_runtype"], row["extra_env"] = instance.runType, []any{}
	row["ssh_host"], row["ssh_port"], row["public_ipaddr"] = "127.0.0.1", instance.login.Port, "127.0.0.1\n"
	if row["actual_status"] == "running" && strings.Contains(instance.runType, "ssh_direc") {
		row["ports"] = object{"22/tcp": []object{{"HostIp": "0.0.0.0", "HostPort": strconv.Itoa(instance.login.Port)}}}
	}
	return row
}
