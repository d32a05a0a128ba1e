package sandbox

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The paths of RunPod that tests stage faults on. An order is a POST to the path of the list, so it has a name of its own.
const (
	RunPodPathPoll    = "/v2/catalog/gpus"
	RunPodPathOrder   = "POST /v2/pods"
	RunPodPathList    = "/v2/pods"
	RunPodPathBalance = "/v2/billing/balance"
)

// RunPodReadings choose what a pod's own key may do. By default it is what has been reported: it stops the pod through GraphQL, and not through v2. It can always delete it.
type RunPodReadings struct {
	// KeyStopsOnV2 lets it use the stop action.
	KeyStopsOnV2 bool
	// NoGraphQL is the time after that API's retirement.
	NoGraphQL bool
}

// FakeMarket returns the stand-in for RunPod.
func (readings RunPodReadings) FakeMarket() FakeMarket {
	return FakeMarket{
		Provider: "runpod", Serve: readings.handler, Type: "4090", DearType: "L40S", Throttle: Throttle,
		RefuseUnknown: func(words string) Fault {
			return replyJSON(http.StatusBadRequest, podProblem(http.StatusBadRequest, words).body)
		},
		Hosts: []Host{
			{ID: "rp1", Region: "EU-CZ-1", Model: "NVIDIA GeForce RTX 4090", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1900},
			{ID: "rp2", Region: "US-TX-3", Model: "NVIDIA GeForce RTX 4090", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1900},
			{ID: "rp3", Region: "US-TX-3", Model: "NVIDIA L40S", MemoryGiB: 48, Total: 8, Idle: 4, Price: 3100},
		},
	}
}

// RunPodSoldOut are the wordings of a full market that have been reported. The stand-in uses them in turn.
var RunPodSoldOut = []string{
	"There are no longer any instances available with the requested specifications. Please refresh and try again.",
	"This machine does not have the resources to deploy your pod. Please try a different machine",
	"There are no instances currently available",
	"no instances available",
}

// runPod speaks RunPod's REST v2. Its hosts are the secure cloud's, and with RentMode COMMUNITY the other's.
type runPod struct {
	*Fleet
	RunPodReadings
	orders map[string]podOrder
	// podKeys has each pod's own key.
	podKeys map[string]string
	// soldOut counts the orders that have found no card.
	soldOut int
}

type podOrder struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	GPU   struct {
		ID      string `json:"id"`
		Count   int    `json:"count"`
		MinCUDA string `json:"minCudaVersion"`
	} `json:"gpu"`
	Cloud       string   `json:"cloud"`
	DataCenters []string `json:"dataCenterIds"`
	Disk        int      `json:"disk"`
	Mounts      struct {
		Persistent *struct {
			Size int    `json:"size"`
			Path string `json:"path"`
		} `json:"persistent,omitempty"`
	} `json:"mounts"`
	Ports    []string          `json:"ports"`
	StartSSH bool              `json:"startSsh"`
	Env      map[string]string `json:"env"`
}

func podProblem(status int, detail string) restReply {
	return restReply{status, object{"title": http.StatusText(status), "status": status, "detail": detail}}
}

func (readings RunPodReadings) handler(fleet *Fleet) http.Handler {
	m := &runPod{Fleet: fleet, RunPodReadings: readings, orders: map[string]podOrder{}, podKeys: map[string]string{}}
	m.name = func(serial int) string { return fmt.Sprintf("k3x9pod%07d", serial) }
	m.diskLasts, m.fit = 0, m.fitPod
	return m
}

func (m *runPod) fitPod(instance *Instance, spec *MachineSpec) {
	order, key := m.orders[instance.ID], "rpa_"+rand.Text()
	m.podKeys[instance.ID] = key
	spec.Authorized = func(publicKey string) bool { return sameKey(order.Env["PUBLIC_KEY"], publicKey) }
	spec.Ephemeral, spec.Files = true, map[string]string{
		"etc/rp_environment": fmt.Sprintf("export RUNPOD_POD_ID=%q\nexport RUNPOD_API_KEY=%q\n", instance.ID, key),
	}
	if volume := order.Mounts.Persistent; volume != nil && strings.HasPrefix(volume.Path, "/root/") {
		spec.Volume = strings.TrimPrefix(volume.Path, "/root/")
	}
}

func (m *runPod) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, path := readBody(r), r.URL.Path
	if r.Method != http.MethodGet && path == RunPodPathList {
		path = RunPodPathOrder
	}
	if key, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); strings.HasPrefix(key, "rpa_") { // a pod's call is not the account's
		m.answerPod(r, key, body).write(w)
		return
	}
	m.serve(w, path, listingOf(r.Method == http.MethodGet, r, body), func(w http.ResponseWriter) bool { return m.answer(r, body).write(w) })
}

// answerPod serves a call that is made with a pod's own key.
func (m *runPod) answerPod(r *http.Request, key string, body []byte) restReply {
	m.mu.Lock()
	defer m.mu.Unlock()
	at := slices.IndexFunc(m.instances, func(i *Instance) bool { return m.podKeys[i.ID] == key })
	if at < 0 {
		return podProblem(http.StatusUnauthorized, "invalid API key")
	}
	pod := m.instances[at]
	switch call, own := r.Method+" "+r.URL.Path, RunPodPathList+"/"+pod.ID; {
	case call == "POST "+own+"/action" && m.KeyStopsOnV2:
		return m.act(pod, body)
	case call == "POST /graphql" && !m.NoGraphQL:
		return m.mutate(pod, body)
	case call == "DELETE "+own:
		m.terminate(pod)
		return restReply{status: http.StatusNoContent}
	}
	return podProblem(http.StatusForbidden, "the key lacks access")
}

// mutate knows only podStop. As in any GraphQL service, an error comes with status 200.
func (m *runPod) mutate(pod *Instance, body []byte) restReply {
	var request struct {
		Query     string
		Variables struct{ PodID string }
	}
	if decodeExactly(body, &request) != nil || !strings.Contains(request.Query, "podStop(input: {podId: $podId})") || request.Variables.PodID != pod.ID || !pod.Billing() {
		return restReply{http.StatusOK, object{"errors": []object{{"message": "Something went wrong."}}}}
	}
	m.shutDown(pod)
	return restReply{http.StatusOK, object{"data": object{"podStop": object{"id": pod.ID}}}}
}

func (m *runPod) answer(r *http.Request, body []byte) restReply {
	m.mu.Lock()
	defer m.mu.Unlock()
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	id, acts := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, RunPodPathList+"/"), "/action")
	if m.expired || token != Token {
		return podProblem(http.StatusUnauthorized, "invalid API key")
	}
	switch r.Method + " " + r.URL.Path {
	case "GET " + RunPodPathPoll:
		return m.catalogue(r)
	case "GET /v2/catalog/datacenters":
		return restReply{http.StatusOK, object{"dataCenters": []object{{"id": "EU-CZ-1"}, {"id": "EU-RO-1"}, {"id": "US-TX-3"}}}}
	case "GET " + RunPodPathBalance:
		return restReply{http.StatusOK, object{"balanceAmount": float64(m.balance) / 1000, "billingMode": "PREPAID"}}
	case "GET " + RunPodPathList:
		return m.list(r.URL.Query().Get("cursor"))
	case RunPodPathOrder:
		return m.order(body)
	}
	switch instance := m.instance(id); {
	case instance == nil || !instance.listed():
	case r.Method == http.MethodPost && acts:
		return m.act(instance, body)
	case r.Method == http.MethodDelete && !acts:
		m.terminate(instance)
		return restReply{status: http.StatusNoContent}
	}
	return podProblem(http.StatusNotFound, "not found")
}

func (h *Host) cloud() string { return cmp.Or(h.RentMode, "SECURE") }

// servesPod reports whether a host could take such a pod now.
func (m *runPod) servesPod(host *Host, cloud string, count int, minCUDA string) bool {
	needs, _ := strconv.ParseFloat(minCUDA, 64)
	has, _ := strconv.ParseFloat(host.cuda(), 64)
	return host.cloud() == cmp.Or(cloud, "SECURE") && m.idle(host) >= max(count, 1) && has >= needs
}

func (m *runPod) catalogue(r *http.Request) restReply {
	query := r.URL.Query()
	if query.Has("include") != query.Has("product") {
		return podProblem(http.StatusBadRequest, "include and product must be given together")
	}
	if query.Has("include") {
		m.polls++
	}
	count, _ := strconv.Atoi(query.Get("count"))
	var rows []object
	for i, first := range m.hosts {
		if first.Unreadable {
			rows = append(rows, object{"id": first.ID, "memory": "?"})
		}
		if slices.ContainsFunc(m.hosts[:i], func(h *Host) bool { return h.Model == first.Model }) {
			continue
		}
		price, most, centers := object{"secure": 0, "community": 0}, object{"secure": 0, "community": 0}, []object{}
		row := object{"id": first.Model, "manufacturer": "NVIDIA", "memory": first.MemoryGiB, "secure": false, "community": false, "price": price, "maxCount": most}
		for _, host := range m.hosts {
			if cloud := strings.ToLower(host.cloud()); host.Model == first.Model {
				row[cloud], price[cloud], most[cloud] = true, float64(float32(host.Price)/1000), host.Total
				// The hint does not know of a host that is Full.
				if m.servesPod(host, query.Get("cloud"), count, query.Get("minCudaVersion")) {
					centers = append(centers, object{"id": host.Region, "availability": "LOW"})
				}
			}
		}
		if query.Has("include") && len(centers) > 0 {
			row["availability"], row["dataCenters"] = "LOW", centers
		} else if query.Has("include") {
			row["availability"] = "NONE"
		}
		rows = append(rows, row)
	}
	return restReply{http.StatusOK, object{"gpus": rows}}
}

func (m *runPod) order(body []byte) restReply {
	var order podOrder
	err := decodeExactly(body, &order)
	if volume := order.Mounts.Persistent; err != nil || order.Name == "" || order.Image == "" || order.GPU.ID == "" || volume != nil && volume.Size < 10 {
		return podProblem(http.StatusUnprocessableEntity, "Request validation failed.")
	}
	free := slices.DeleteFunc(slices.Clone(m.hosts), func(h *Host) bool {
		return h.Model != order.GPU.ID || h.Full || !m.servesPod(h, order.Cloud, order.GPU.Count, order.GPU.MinCUDA) ||
			len(order.DataCenters) > 0 && !slices.Contains(order.DataCenters, h.Region)
	})
	switch {
	case m.balance <= 0:
		return podProblem(http.StatusPaymentRequired, "balance too low")
	case len(free) == 0:
		m.soldOut++
		return podProblem(http.StatusBadRequest, RunPodSoldOut[m.soldOut%len(RunPodSoldOut)])
	}
	instance := m.create(free[m.serial%len(free)], order.Name, order.Image, max(order.GPU.Count, 1))
	instance.Name, m.orders[instance.ID] = order.Name, order
	return restReply{http.StatusCreated, m.pod(instance)}
}

func (m *runPod) act(instance *Instance, body []byte) restReply {
	var request struct {
		Action string `json:"action"`
	}
	switch err := decodeExactly(body, &request); {
	case err != nil:
		return podProblem(http.StatusUnprocessableEntity, "Request validation failed.")
	case request.Action == "stop" && instance.Billing():
		m.shutDown(instance)
	case request.Action != "start" || !instance.off():
		return podProblem(http.StatusConflict, "action not valid for current pod status")
	case m.balance <= 0:
		return podProblem(http.StatusPaymentRequired, "balance too low")
	case m.idle(m.host(instance.Host)) < instance.GPUs:
		// What v2 says to that is not known, so these are no words that a client could know.
		return podProblem(http.StatusBadRequest, "failed to start pod")
	default:
		m.boot(instance, false, "starting")
	}
	return restReply{http.StatusOK, m.pod(instance)}
}

func (m *runPod) list(cursor string) restReply {
	const prefix = "+/&" // it must be escaped
	m.polls++
	number, ours := strings.CutPrefix(cmp.Or(cursor, prefix+"0"), prefix)
	from, err := strconv.Atoi(number)
	if !ours || err != nil || from < 0 {
		return podProblem(http.StatusUnprocessableEntity, "invalid cursor")
	}
	pods := []object{}
	for _, instance := range m.instances {
		if instance.listed() {
			pods = append(pods, m.pod(instance))
		}
	}
	to, paging := min(from+cmp.Or(m.options.PageSize, 1000), len(pods)), object{"hasNextPage": false, "nextCursor": nil}
	if to < len(pods) {
		paging = object{"hasNextPage": true, "nextCursor": fmt.Sprint(prefix, to)}
	}
	return restReply{http.StatusOK, object{"pods": pods[min(from, to):to], "pagination": paging}}
}

var podStatuses = map[string]string{
	"creating": "PROVISIONING", "starting": "STARTING", "running": "RUNNING",
	"shutting_down": "EXITED", "shutdown": "EXITED", "shutdown_by_starting_error": "ERROR", statusFailed: "ERROR",
}

func (m *runPod) pod(instance *Instance) object {
	host, order := m.host(instance.Host), m.orders[instance.ID]
	ssh := object{"proxy": object{"host": "ssh.runpod.invalid", "port": 22, "username": instance.ID + "-0a1b"}, "direct": nil}
	pod := object{
		"id": instance.ID, "name": instance.Name, "status": podStatuses[instance.Status], "image": instance.Image,
		"gpu": object{"id": host.Model, "count": instance.GPUs}, "cloud": host.cloud(), "dataCenterId": host.Region,
		"disk": order.Disk, "mounts": order.Mounts, "env": order.Env, "cost": 0, "ssh": ssh, "startedAt": nil,
	}
	if instance.Billing() {
		pod["cost"] = float64(float32((host.Price+m.options.Surcharge)*instance.GPUs) / 1000)
	}
	if !instance.startedAt.IsZero() {
		pod["startedAt"] = instance.startedAt.UTC()
	}
	if instance.Status == "running" && order.StartSSH && slices.Contains(order.Ports, "22/tcp") {
		ssh["direct"] = object{"host": "127.0.0.1", "port": instance.login.Port, "username": "root"}
	}
	return pod
}
