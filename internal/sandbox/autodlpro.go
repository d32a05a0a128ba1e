package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The paths of AutoDL's Instance Pro that tests stage faults on.
const (
	ProPathOrder    = proPrefix + "/create"
	ProPathList     = proPrefix + "/list"
	ProPathSnapshot = proPrefix + "/snapshot"
	ProPathPowerOn  = proPrefix + "/power_on"

	proPrefix = "/api/v1/dev/instance/pro"
)

var autoDLProFake = FakeMarket{
	Provider: "autodl-pro", ShutdownCommand: ShutdownCommand, Throttle: Throttle, RefuseUnknown: AutoDLRefuseUnknown, Type: "4090D", DearType: "vGPU-48GB",
	Hosts: []Host{
		{ID: "a1b2c3d4e0", Region: "west-B", Model: "RTX 4090D", Total: 8, Idle: 4, Price: 1880},
		{ID: "a1b2c3d4e1", Region: "bj-B1", Model: "RTX 4090D", Total: 8, Idle: 4, Price: 1900},
		{ID: "a1b2c3d4e2", Region: "west-B", Model: "vGPU-48GB", Total: 8, Idle: 4, Price: 3100},
	},
	Serve: func(fleet *Fleet) http.Handler {
		fleet.diskLasts = 15 * 24 * time.Hour
		fleet.name = func(serial int) string { return fmt.Sprintf("pro-5eed%08x", serial) }
		return autoDLPro{&AutoDL{Fleet: fleet}}
	},
}

var (
	proSpecs = map[string]string{
		"RTX 4090D": "4090D", "vGPU-48GB": "v-48g", "vGPU-48GB-350W": "v-48g-350w", "vGPU-32GB": "v-32g-p",
		"RTX 5090": "5090-p", "RTX PRO 6000": "pro6000-p", "H800": "h800",
	}
	proCentres = map[string]string{"west-B": "westDC3", "west-C": "westDC3", "bj-B1": "beijingDC2"}
	proImages  = []string{"base-image-l2t43iu6uk", privateImage}
	proNoStock = &refusal{"InternalError", "当前算力规格暂无库存, 请修改配置或稍等再试"}
)

// autoDLPro is the stand-in for AutoDL's official API. It has the console's envelope, paging and power switch.
type autoDLPro struct{ console *AutoDL }

// proRequest has the fields of every request body.
type proRequest struct {
	consoleRequest
	Spec    string   `json:"gpu_spec_uuid"`
	Image   string   `json:"image_uuid"`
	GPUs    int      `json:"req_gpu_amount"`
	ExtraGB *int     `json:"expand_system_disk_by_gb"`
	CUDA    int      `json:"cuda_v_from"`
	Centres []string `json:"data_center_list"`
	Name    string   `json:"instance_name"`
}

var proRoutes = map[string]func(autoDLPro, proRequest) (any, *refusal){
	"POST " + ProPathOrder:                      autoDLPro.serveOrder,
	"POST " + ProPathList:                       autoDLPro.serveList,
	"GET " + ProPathSnapshot:                    autoDLPro.serveSnapshot,
	"POST " + ProPathPowerOn:                    autoDLPro.servePowerOn,
	"POST " + proPrefix + "/image/private/list": autoDLPro.serveImages,
	"POST " + proPrefix + "/power_off":          asOnConsole(onInstance((*AutoDL).servePowerOff)),
	"POST " + proPrefix + "/release":            asOnConsole(onInstance((*AutoDL).serveRelease)),
	"POST /api/v1/dev/wallet/balance":           asOnConsole((*AutoDL).serveBalance),
}

func asOnConsole(serve func(*AutoDL, consoleRequest) (any, *refusal)) func(autoDLPro, proRequest) (any, *refusal) {
	return func(p autoDLPro, request proRequest) (any, *refusal) { return serve(p.console, request.consoleRequest) }
}

func (p autoDLPro) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := readBody(r)
	p.console.serve(w, r.URL.Path, listingOf(r.URL.Path == ProPathList, r, body), func(w http.ResponseWriter) bool {
		route, ok := proRoutes[r.Method+" "+r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return false
		}
		data, refused := p.answer(route, r, body)
		return writeEnvelope(w, data, refused)
	})
}

func (p autoDLPro) answer(route func(autoDLPro, proRequest) (any, *refusal), r *http.Request, body []byte) (any, *refusal) {
	m := p.console
	var request proRequest
	// The manual's body for a GET is refused.
	request.Instance = r.URL.Query().Get("instance_uuid")
	if r.Method == http.MethodGet && (len(body) > 0 || request.Instance == "") ||
		r.Method == http.MethodPost && json.Unmarshal(body, &request) != nil {
		return nil, badParameter
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wipe()
	if !m.accepts(r.Header.Get("Authorization")) {
		return nil, &refusal{"AuthorizeFailed", "认证失败; 登录超时"}
	}
	return route(p, request)
}

func (r proRequest) wellFormed() bool {
	strangeCentre := slices.ContainsFunc(r.Centres, func(code string) bool { return code != "westDC3" && code != "beijingDC2" })
	return slices.Contains(slices.Collect(maps.Values(proSpecs)), r.Spec) && slices.Contains(proImages, r.Image) && !strangeCentre &&
		r.GPUs >= 1 && r.GPUs <= 4 && r.ExtraGB != nil && *r.ExtraGB >= 0 && *r.ExtraGB <= 500 && r.CUDA >= 100
}

func (p autoDLPro) serveOrder(request proRequest) (any, *refusal) {
	m := p.console
	if !request.wellFormed() {
		return nil, badParameter
	} else if m.balance <= 0 {
		return nil, &refusal{"TORecharge", ""}
	}
	m.polls++
	var fit []*Host
	for _, host := range m.hosts {
		newest, _ := strconv.Atoi(strings.Replace(host.cuda(), ".", "", 1))
		if proSpecs[host.Model] == request.Spec && m.idle(host) >= request.GPUs && newest >= request.CUDA &&
			(len(request.Centres) == 0 || slices.Contains(request.Centres, proCentres[host.Region])) {
			fit = append(fit, host)
		}
	}
	if len(fit) == 0 {
		return nil, proNoStock
	}
	return m.create(fit[m.serial%len(fit)], request.Name, request.Image, request.GPUs).ID, nil
}

func (p autoDLPro) serveList(request proRequest) (any, *refusal) {
	var rows []object
	for _, instance := range p.console.instances {
		if host := p.console.host(instance.Host); instance.listed() {
			changed := slices.MaxFunc([]time.Time{instance.listedAt, instance.startedAt, instance.stoppedAt}, time.Time.Compare)
			rows = append(rows, object{
				"uuid": instance.ID, "name": instance.Name, "status": instance.Status, "status_at": changed.In(beijing).Format(time.RFC3339),
				"machine_id": host.ID, "region_sign": host.Region, "region_name": regionName(host.Region), "start_mode": "gpu", "charge_type": "payg",
				"gpu_spec_uuid": cmp.Or(proSpecs[host.Model], host.Model), "req_gpu_amount": instance.GPUs,
				"timed_shutdown_at": nullTime(instance.StopsAt), "started_at": nullTime(instance.startedAt), "stopped_at": nullTime(instance.stoppedAt),
			})
		}
	}
	return p.console.paged(rows, request.consoleRequest), nil
}

func (p autoDLPro) serveSnapshot(request proRequest) (any, *refusal) {
	m := p.console
	instance := m.instance(request.Instance)
	if instance == nil || !instance.listed() {
		return nil, noSuchRecord
	}
	host := m.host(instance.Host)
	price := host.Price + m.options.Surcharge
	if !m.options.PricePerCard {
		price *= instance.GPUs
	}
	return object{
		"region_sign": host.Region, "snapshot_gpu_alias_name": host.Model, "payg_price": price, "origin_pay_price": price * 100 / 95,
		// These keep the last boot's values until the next is running.
		"proxy_host": "127.0.0.1", "ssh_port": instance.login.Port, "root_password": instance.login.Password,
	}, nil
}

func (p autoDLPro) servePowerOn(request proRequest) (any, *refusal) {
	m := p.console
	if request.Payload != "gpu" {
		return nil, &refusal{"ServerError", "不支持的启动模式"}
	}
	m.polls++
	if instance := m.instance(request.Instance); instance != nil && instance.off() && m.idle(m.host(instance.Host)) < instance.GPUs {
		return nil, proNoStock
	}
	return onInstance((*AutoDL).servePowerOn)(m, request.consoleRequest)
}

func (p autoDLPro) serveImages(request proRequest) (any, *refusal) {
	return p.console.paged([]object{
		{"image_uuid": privateImage, "name": "我的镜像", "status": "finished"},
		{"image_uuid": "image-ffffffffff", "name": "half-saved", "status": "saving"},
	}, request.consoleRequest), nil
}
