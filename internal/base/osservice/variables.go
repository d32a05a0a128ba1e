package osservice

import "slices"

// usual are the variables that change what snipe does, whatever its configuration says.
var usual = []string{
	"PATH", "TZ", "LANG", "LC_ALL", "LC_MESSAGES", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy",
	"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION",
	"SNIPE_LISTEN", "SNIPE_AGENT", "SNIPE_QUEUE", "SNIPE_POLICY", "SNIPE_GPU_READER", "CUDA_VISIBLE_DEVICES", "GOPROXY",
	"USERPROFILE", "APPDATA", "LOCALAPPDATA", // on Windows the service's account has others
}

// Variables says which variables to hand to the service, besides the usual ones.
type Variables struct {
	Getenv func(string) string
	// Needed are reported if they are unset, and Optional are not.
	Needed, Optional []string
	// Extra are needed, and remembered for later installations.
	Extra []string
}

// Handover names the variables that the service got, and those that it needs or had, and did not get.
type Handover struct {
	Kept, Unset []string
}

// collect reads the variables that replace those of an earlier installation.
func (v Variables) collect(earlier environment, fixed map[string]string) (environment, Handover) {
	next := environment{Version: environmentFormat, Values: map[string]string{}, Extra: sortedSet(earlier.Extra, v.Extra)}
	handover := Handover{Kept: []string{}, Unset: []string{}}
	for _, name := range sortedSet(usual, v.Optional, v.Needed, next.Extra) {
		switch value := v.Getenv(name); {
		case fixed[name] != "":
		case value != "":
			next.Values[name], handover.Kept = value, append(handover.Kept, name)
		case slices.Contains(v.Needed, name), slices.Contains(next.Extra, name), earlier.Values[name] != "":
			handover.Unset = append(handover.Unset, name)
		}
	}
	return next, handover
}

func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
