package sandbox

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"time"
)

var compShareStates = map[string]string{
	"creating": "Initializing", "starting": "Starting", "running": "Running", "shutting_down": "Stopping", "shutdown": "Stopped", "shutdown_by_starting_error": "Install Fail",
	statusFailed: "Stopped", // it is not known to have a word for that
}

func (m *compShare) chargeType(instance *Instance) string {
	return cmp.Or(m.chargeTypes[instance.ID], "Postpay")
}

func (m *compShare) isSpot(instance *Instance) bool { return m.chargeType(instance) == "Spot" }

func (m *compShare) row(instance *Instance) object {
	host := m.host(instance.Host)
	price, _ := hourlyPrices(host.Price+m.options.Surcharge, instance.GPUs, m.chargeType(instance))
	row := object{
		"UHostId": instance.ID, "Zone": host.Region, "Name": instance.Name, "State": compShareStates[instance.Status], "ChargeType": m.chargeType(instance),
		"GpuType": host.Model, "GPU": instance.GPUs, "CPU": 16 * instance.GPUs, "Memory": fmt.Sprint(64 << 10 * instance.GPUs), "InstancePrice": price,
		"DiskPriceInfo":   []object{{"ChargeType": "Postpay", "IsBoot": true, "Price": 0.01}},
		"SshLoginCommand": fmt.Sprintf("ssh root@127.0.0.1 -p %d", instance.login.Port), "Password": base64.StdEncoding.EncodeToString([]byte(instance.login.Password)),
	}
	if row["IsSpot"] = m.isSpot(instance); m.isSpot(instance) { // both have been seen
		row["ChargeType"] = []string{"", "Postpay"}[instance.GPUs%2]
	}
	for name, at := range map[string]time.Time{"StartTime": instance.startedAt, "SchedulerStopTime": instance.StopsAt} {
		if !at.IsZero() {
			row[name] = at.Unix()
		}
	}
	if instance.off() && !instance.stoppedAt.IsZero() {
		row["ReleaseTime"] = instance.stoppedAt.Add(m.diskLasts).Unix()
	}
	if instance.Status == "shutdown" && m.isSpot(instance) {
		row["State"] = cmp.Or(m.Reclaimed, "Stopped")
	}
	return row
}

// serveList has the instances of the region that is named, or else of all.
func (m *compShare) serveList(form url.Values) (object, *retCode) {
	var rows []object
	for _, instance := range m.instances {
		if instance.listed() && (!form.Has("Region") || inRegion(m.host(instance.Host), form)) && cmp.Or(form.Get("UHostIds.0"), instance.ID) == instance.ID {
			rows = append(rows, m.row(instance))
		}
	}
	first, size := min(formNumber(form, "Offset"), len(rows)), min(cmp.Or(formNumber(form, "Limit"), 20), cmp.Or(m.options.PageSize, 100))
	return object{"TotalCount": len(rows), "UHostSet": rows[first:min(first+size, len(rows))]}, nil
}

func onUHost(serve func(*compShare, *Instance, url.Values) *retCode) compShareAction {
	return func(m *compShare, form url.Values) (object, *retCode) {
		instance := m.instance(form.Get("UHostId"))
		switch {
		case !form.Has("Zone"):
			return nil, compShareBadParameter
		case instance == nil || !instance.listed() || !inRegion(m.host(instance.Host), form):
			return nil, compShareGone
		}
		return nil, serve(m, instance, form)
	}
}

func (m *compShare) serveStart(instance *Instance, _ url.Values) *retCode {
	switch {
	case !instance.off():
		return compShareOther
	case m.balance <= 0:
		return compShareArrears
	case m.idle(m.host(instance.Host)) < instance.GPUs:
		return compShareNoRoom
	}
	m.boot(instance, false, "starting")
	return nil
}

func (m *compShare) serveStop(instance *Instance, _ url.Values) *retCode {
	if instance.Status == "creating" || instance.Status == "starting" {
		return compShareBusy
	}
	if instance.Status != "running" || m.isSpot(instance) && !m.SpotStops {
		return compShareOther
	}
	m.shutDown(instance)
	return nil
}

func (m *compShare) serveTerminate(instance *Instance, _ url.Values) *retCode {
	if deletable := instance.Status == "running" && m.isSpot(instance) && !m.SpotStops && !m.SpotSticks; !instance.off() && !deletable {
		return compShareOther
	}
	m.terminate(instance)
	return nil
}

func (m *compShare) serveTimer(instance *Instance, form url.Values) *retCode {
	at := time.Unix(int64(formNumber(form, "SchedulerStopTime")), 0)
	if form.Get("ProjectId") != compShareProject || m.isSpot(instance) || time.Until(at) < 5*time.Minute {
		return compShareOther
	}
	m.stopAt(instance, at)
	return nil
}

func (m *compShare) serveNoTimer(instance *Instance, _ url.Values) *retCode {
	m.stopAt(instance, time.Time{})
	return nil
}
