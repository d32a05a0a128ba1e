package sandbox

import (
	"crypto/sha1" //nolint:gosec // the market's signature
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// CompShare's calls differ in their action, which is the path that tests stage faults on.
const (
	CompShareOrder     = "CreateCompShareInstance"
	CompShareList      = "DescribeCompShareInstance"
	CompShareTimer     = "UpdateCompShareStopScheduler"
	CompSharePoll      = "CheckCompShareResourceCapacity"
	CompShareTypes     = "DescribeAvailableCompShareInstanceTypes"
	CompSharePrice     = "GetCompShareInstanceUserPrice"
	CompShareTerminate = "TerminateCompShareInstance"
)

const compSharePublicKey, compShareProject = "sandbox-public-key", "org-sandbox"

// CompShareReadings choose among readings of CompShare's documents.
type CompShareReadings struct {
	// SpotStops lets spot be stopped, and deleted only then. Otherwise it can only be deleted.
	SpotStops bool
	// SpotSticks refuses both.
	SpotSticks bool
	// Reclaimed is the state of spot that is off, if not Stopped.
	Reclaimed string
}

// FakeMarket returns the stand-in for CompShare. Spot is reclaimed with [Fleet.PowerOff].
func (readings CompShareReadings) FakeMarket() FakeMarket {
	return FakeMarket{
		Provider: "compshare", Options: map[string]string{"public_key": compSharePublicKey}, Type: "4090", DearType: "4090_48G",
		Throttle: CompShareRefusal(8441, "操作过于频繁"), RefuseUnknown: func(words string) Fault { return CompShareRefusal(999999, words) },
		Hosts: []Host{
			{ID: "a1b2c3d4e0", Region: "cn-wlcb-01", Model: "4090", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1880},
			{ID: "a1b2c3d4e1", Region: "cn-sh2-02", Model: "4090", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1900},
			{ID: "a1b2c3d4e2", Region: "cn-wlcb-01", Model: "4090_48G", MemoryGiB: 48, Total: 8, Idle: 4, Price: 3100},
		},
		Serve: func(fleet *Fleet) http.Handler {
			fleet.diskLasts = 7 * 24 * time.Hour
			fleet.name = func(serial int) string { return fmt.Sprintf("uhost-5eed%04x", serial) }
			return &compShare{fleet, readings, map[string]string{}}
		},
	}
}

type compShare struct {
	*Fleet
	CompShareReadings
	// chargeTypes has each ordered instance's.
	chargeTypes map[string]string
}

type retCode struct {
	code    int
	message string
}

var (
	compShareSoldOut      = &retCode{8357, "Resource not enough"}
	compShareNoRoom       = &retCode{226604, "当前资源不足，请稍后再试"}
	compShareNoMoney      = &retCode{520, "账号余额不足"}
	compShareArrears      = &retCode{226601, "实例已欠费，请前往订单管理支付欠费订单"}
	compShareBadParameter = &retCode{230, "Params not available"}
	compShareGone         = &retCode{8039, "Resource not exist"}
	compShareBusy         = &retCode{8903, "实例正在执行任务"}
	compShareServiceError = &retCode{8433, "Service error"}
	// compShareOther stands for every refusal whose code is not known.
	compShareOther = &retCode{1, "refused"}
)

// CompShareRefusal answers with that RetCode.
func CompShareRefusal(code int, message string) Fault {
	return replyJSON(http.StatusOK, object{"RetCode": code, "Message": message})
}

type compShareAction func(*compShare, url.Values) (object, *retCode)

var compShareActions = map[string]compShareAction{
	"DescribeCompShareSupportZone": (*compShare).serveZones,
	CompShareTypes:                 (*compShare).serveTypes,
	"DescribeCompShareImages":      (*compShare).serveImages,
	CompSharePrice:                 (*compShare).servePrice,
	CompSharePoll:                  (*compShare).serveCapacity,
	"GetProjectList":               (*compShare).serveProjects,
	CompShareOrder:                 (*compShare).serveOrder,
	CompShareList:                  (*compShare).serveList,
	CompShareTimer:                 onUHost((*compShare).serveTimer),
	"DeleteCompShareStopScheduler": onUHost((*compShare).serveNoTimer),
	"StartCompShareInstance":       onUHost((*compShare).serveStart),
	"StopCompShareInstance":        onUHost((*compShare).serveStop),
	CompShareTerminate:             onUHost((*compShare).serveTerminate),
}

func (m *compShare) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, action := readBody(r), r.URL.Query().Get("Action")
	m.serve(w, action, listingOf(action == CompShareList || action == CompSharePoll, r, body), func(w http.ResponseWriter) bool {
		form, err := url.ParseQuery(string(body))
		serve := compShareActions[action]
		if err != nil || serve == nil || form.Get("Action") != action || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/x-www-form-urlencoded" {
			http.NotFound(w, r)
			return false
		}
		reply := object{"Action": action + "Response", "RetCode": 0}
		data, refused := m.answer(serve, form)
		maps.Copy(reply, data)
		if refused != nil {
			reply["RetCode"], reply["Message"] = refused.code, refused.message
		}
		_ = json.NewEncoder(w).Encode(reply) // the client may be gone
		return refused == nil
	})
}

func (m *compShare) answer(serve compShareAction, form url.Values) (object, *retCode) {
	var signed []byte
	for _, name := range slices.Sorted(maps.Keys(form)) {
		if name != "Signature" {
			signed = fmt.Append(signed, name, form.Get(name))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wipe()
	switch {
	case form.Get("PublicKey") != compSharePublicKey:
		return nil, &retCode{172, "User Not Exists"}
	case m.expired || form.Get("Signature") != fmt.Sprintf("%x", sha1.Sum(append(signed, Token...))): //nolint:gosec // as above
		return nil, &retCode{171, "Signature VerifyAC Error"}
	}
	return serve(m, form)
}

func formNumber(form url.Values, name string) int {
	n, _ := strconv.Atoi(form.Get(name)) // 0 is refused wherever that matters
	return n
}
