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

type refusal struct{ code, msg string }

var (
	badParameter = &refusal{"RequestParameterIsWrong", "请求参数错误"}
	noSuchRecord = &refusal{"RecordNotFoundError", ""}
	wrongState   = &refusal{"BadRequest", ""}
)

// consoleRequest has the fields of every request body.
type consoleRequest struct {
	PageIndex  int      `json:"page_index"`
	PageSize   int      `json:"page_size"`
	Regions    []string `json:"region_sign_list"`
	Models     []string `json:"gpu_type_name"`
	Idle       int      `json:"gpu_idle_num"`
	Host       string   `json:"machine_id"`
	Instance   string   `json:"instance_uuid"`
	Payload    string   `json:"payload"`
	ShutdownAt *string  `json:"shutdown_at"`
	ExtraDisk  int64    `json:"expand_data_disk"`
	Order      struct {
		Host         string `json:"machine_id"`
		ChargeType   string `json:"charge_type"`
		GPUs         int    `json:"req_gpu_amount"`
		BaseImage    string `json:"base_image_uuid"`
		PrivateImage string `json:"private_image_uuid"`
		Name         string `json:"instance_name"`
		ExtraDisk    int64  `json:"expand_data_disk"`
		CopyDisk     bool   `json:"copy_data_disk_after_clone"`
	} `json:"instance_info"`
	Price struct {
		Host      string `json:"machine_id"`
		GPUs      int    `json:"num"`
		ExtraDisk int64  `json:"expand_data_disk"`
	} `json:"price_info"`
}

type route struct {
	public bool
	serve  func(*AutoDL, consoleRequest) (any, *refusal)
}

// The paths that tests stage faults on.
const (
	PathPoll     = "/api/v1/user/machine/list"
	PathOrder    = "/api/v1/order/instance/create/payg"
	PathClone    = "/api/v1/order/instance/clone/payg"
	PathList     = "/api/v1/instance"
	PathPowerOn  = "/api/v1/instance/power_on"
	PathPowerOff = "/api/v1/instance/power_off"
	PathTimer    = "/api/v1/instance/timed/shutdown"
)

var routes = map[string]route{
	"GET /api/v1/region/list":          {public: true, serve: (*AutoDL).serveRegions},
	"GET /api/v1/machine/gpu_type":     {public: true, serve: (*AutoDL).serveModels},
	"POST /api/v1/image/all":           {serve: (*AutoDL).serveImages},
	"POST /api/v1/image/private/get":   {serve: (*AutoDL).servePrivateImages},
	"GET /api/v1/wallet/balance":       {serve: (*AutoDL).serveBalance},
	"POST " + PathPoll:                 {serve: (*AutoDL).serveHosts},
	"POST " + PathOrder:                {serve: (*AutoDL).serveOrder},
	"POST " + PathClone:                {serve: (*AutoDL).serveClone},
	"GET /api/v1/instance/snapshot":    {serve: (*AutoDL).serveSnapshot},
	"POST /api/v1/order/price/preview": {serve: (*AutoDL).servePreview},
	"POST " + PathList:                 {serve: (*AutoDL).serveInstances},
	"POST " + PathPowerOn:              {serve: onInstance((*AutoDL).servePowerOn)},
	"POST " + PathPowerOff:             {serve: onInstance((*AutoDL).servePowerOff)},
	"POST " + PathTimer:                {serve: onInstance((*AutoDL).serveTimer)},
	"POST /api/v1/instance/release":    {serve: onInstance((*AutoDL).serveRelease)},
}

const subAccountPrefix = "/api/v1/sub_user/"

func (m *AutoDL) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, path := readBody(r), strings.Replace(r.URL.Path, subAccountPrefix, "/api/v1/", 1)
	m.serve(w, path, listingOf(path == PathPoll || path == PathList, r, body), func(w http.ResponseWriter) bool {
		route, ok := routes[r.Method+" "+path]
		if !ok {
			http.NotFound(w, r)
			return false
		}
		data, refused := m.answer(route, r, body)
		return writeEnvelope(w, data, refused)
	})
}

// AutoDLRefuseUnknown is [FakeMarket.RefuseUnknown] for both of AutoDL's APIs.
func AutoDLRefuseUnknown(words string) Fault {
	return replyJSON(http.StatusOK, object{"code": "SomethingNew", "msg": words})
}

// writeEnvelope reports whether the reply is a success.
func writeEnvelope(w http.ResponseWriter, data any, refused *refusal) bool {
	reply := object{"code": "Success", "msg": "", "data": data}
	if refused != nil {
		reply = object{"code": refused.code, "msg": refused.msg, "data": nil}
	}
	restReply{http.StatusOK, reply}.write(w)
	return refused == nil
}

func (m *AutoDL) answer(route route, r *http.Request, body []byte) (any, *refusal) {
	request := consoleRequest{Instance: r.URL.Query().Get("instance_uuid")}
	if r.Method == http.MethodPost && json.Unmarshal(body, &request) != nil {
		return nil, badParameter
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wipe()
	if !route.public && !m.accepts(r.Header.Get("Authorization")) {
		return nil, &refusal{"AuthorizeFailed", "登录超时，请重新登录; 登录失败，请重试"}
	}
	// A sub-account has paths of its own, and here no right to the wallet.
	if sub := strings.HasPrefix(r.URL.Path, subAccountPrefix); !route.public && sub != m.options.SubAccount || sub && strings.Contains(r.URL.Path, "/wallet/") {
		return nil, &refusal{"BadRequest", "无当前资源访问权限"}
	}
	return route.serve(m, request)
}

func (m *AutoDL) serveBalance(consoleRequest) (any, *refusal) {
	return object{"assets": m.balance, "voucher_balance": 0, "accumulate": 123_450}, nil
}

func (m *AutoDL) paged(rows []object, request consoleRequest) object {
	size := min(cmp.Or(request.PageSize, 10), cmp.Or(m.options.PageSize, 100))
	pages, index := (len(rows)+size-1)/size, request.PageIndex
	if index < 1 || index > pages {
		index = 1
	}
	return object{
		"list":       rows[(index-1)*size : min(index*size, len(rows))], // null when empty
		"page_index": index, "page_size": size, "max_page": pages, "result_total": len(rows),
	}
}

func (m *AutoDL) serveHosts(request consoleRequest) (any, *refusal) {
	if request.Host == "" {
		m.polls++
	}
	var enough, others []object
	for _, host := range m.hosts {
		if !slices.Contains(request.Regions, host.Region) || request.Host != "" && request.Host != host.ID ||
			len(request.Models) > 0 && !slices.Contains(request.Models, host.Model) {
			continue
		}
		row := object{
			"machine_id": host.ID, "machine_alias": fmt.Sprintf("%03d机", slices.Index(m.hosts, host)+1), "region_sign": host.Region, "region_name": regionName(host.Region),
			"gpu_name": host.Model, "gpu_memory": int64(memoryGiB(host.Model)) << 30, "gpu_number": host.Total, "gpu_idle_num": m.idle(host),
			"on_line": 2, "max_instance_num": 40, "binding_instance_num": 31, "payg": true, "payg_price": host.Price,
			"highest_cuda_version": host.cuda(), "rent_mode": host.RentMode, "chip_corp": "nvidia", "cpu_arch": "x86",
			"max_data_disk_expand_size": int64(maxExtraDisk),
		}
		if host.Offline {
			row["on_line"] = 4
		}
		if host.Unreadable {
			row["gpu_number"] = "?"
		}
		if host.Full {
			row["binding_instance_num"] = 40
		}
		// gpu_idle_num sorts and does not filter.
		if m.idle(host) >= request.Idle {
			enough = append(enough, row)
		} else {
			others = append(others, row)
		}
	}
	return m.paged(append(enough, others...), request), nil
}

func (h *Host) cuda() string { return cmp.Or(h.CUDA, "12.8") }

const maxExtraDisk = 500 << 30

func (m *AutoDL) serveOrder(request consoleRequest) (any, *refusal) {
	instance, refused := m.order(request)
	if refused != nil {
		return nil, refused
	}
	return instance.ID, nil
}

func (m *AutoDL) order(request consoleRequest) (*Instance, *refusal) {
	order := request.Order
	host, image := m.host(order.Host), cmp.Or(order.BaseImage, order.PrivateImage)
	if order.ExtraDisk != request.Price.ExtraDisk || order.ExtraDisk > maxExtraDisk {
		return nil, badParameter
	}
	if host == nil || order.ChargeType != "payg" || order.GPUs < 1 || request.Price.GPUs != order.GPUs || request.Price.Host != order.Host {
		return nil, badParameter
	}
	newest, _ := strconv.ParseFloat(host.cuda(), 64)
	if cuda, ok := imageCUDA(order.BaseImage, order.PrivateImage); !ok || cuda > newest {
		return nil, badParameter
	}
	switch {
	case m.balance <= 0, order.GPUs > 1 && m.balance <= 10_000:
		return nil, &refusal{"TORecharge", ""}
	case m.idle(host) < order.GPUs, host.Offline, host.Full:
		return nil, &refusal{"MachineGpuNumUpdateFailed", ""}
	}
	instance := m.create(host, order.Name, image, order.GPUs)
	instance.ExtraDisk = order.ExtraDisk
	return instance, nil
}

var beijing = time.FixedZone("", 8*60*60)

func nullTime(t time.Time) object {
	if t.IsZero() {
		return object{"Time": t, "Valid": false}
	}
	return object{"Time": t.In(beijing), "Valid": true}
}

func (m *AutoDL) serveInstances(request consoleRequest) (any, *refusal) {
	m.polls++
	var rows []object
	for _, instance := range m.instances {
		if !instance.listed() {
			continue
		}
		host := m.host(instance.Host)
		mode, price := "gpu", host.Price+m.options.Surcharge
		if !m.options.PricePerCard {
			price *= instance.GPUs
		}
		if instance.WithoutGPU {
			mode, price = "non_gpu", priceWithoutGPU
		}
		rows = append(rows, object{
			"uuid": instance.ID, "name": instance.Name, "machine_id": host.ID,
			"region_sign": host.Region, "region_name": regionName(host.Region),
			"status": instance.Status, "start_mode": mode, "charge_type": "payg", "payg_price": price,
			"snapshot_gpu_alias_name": host.Model, "req_gpu_amount": instance.GPUs,
			"gpu_idle_num": m.idle(host), "gpu_all_num": host.Total,
			// These keep the last boot's values until the next is running.
			"proxy_host": "127.0.0.1", "ssh_port": instance.login.Port, "root_password": instance.login.Password,
			"timed_shutdown_at": nullTime(instance.StopsAt), "started_at": nullTime(instance.startedAt), "stopped_at": nullTime(instance.stoppedAt),
		})
		m.describeDisks(rows[len(rows)-1], instance)
	}
	return m.paged(rows, request), nil
}

func onInstance(serve func(*AutoDL, *Instance, consoleRequest) *refusal) func(*AutoDL, consoleRequest) (any, *refusal) {
	return func(m *AutoDL, request consoleRequest) (any, *refusal) {
		instance := m.instance(request.Instance)
		if instance == nil || !instance.listed() {
			return nil, noSuchRecord
		}
		return nil, serve(m, instance, request)
	}
}

func (m *AutoDL) servePowerOn(instance *Instance, request consoleRequest) *refusal {
	withoutGPU := request.Payload == "non_gpu"
	switch {
	case m.balance <= 0:
		return &refusal{"TORecharge", ""}
	case !instance.off(), m.beingCloned(instance), !withoutGPU && m.idle(m.host(instance.Host)) < instance.GPUs:
		// A full host's refusal has no code of its own, and its words are not known.
		return wrongState
	case withoutGPU && slices.ContainsFunc(m.instances, func(i *Instance) bool { return i.WithoutGPU && !i.off() }):
		return wrongState // an account has one at a time; the refusal's words are not known
	}
	m.boot(instance, withoutGPU, "starting")
	return nil
}

func (m *AutoDL) servePowerOff(instance *Instance, _ consoleRequest) *refusal {
	// Whether a booting instance can be stopped is not known; refusing is the harder case.
	if instance.Status != "running" {
		return wrongState
	}
	m.shutDown(instance)
	return nil
}

func (m *AutoDL) serveRelease(instance *Instance, _ consoleRequest) *refusal {
	if !instance.off() {
		return wrongState
	}
	m.release(instance)
	return nil
}

func (m *AutoDL) serveTimer(instance *Instance, request consoleRequest) *refusal {
	if request.ShutdownAt == nil {
		instance.StopsAt = time.Time{}
		return nil
	}
	at, err := time.ParseInLocation("2006-01-02 15:04", *request.ShutdownAt, beijing)
	if err != nil {
		return badParameter
	}
	m.stopAt(instance, at)
	return nil
}
