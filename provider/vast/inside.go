package vast

import (
	_ "embed"
	"net/http"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
)

// What onstart.sh sets up, relative to the home folder.
const (
	bootScript = ".snipe/on-boot"
	keyFile    = ".snipe/vast-key"
)

//go:embed onstart.sh
var onStartScript string

// onStart returns the script that the market runs at every start. Its comments stay behind: the market takes 4048 characters.
func (a *account) onStart() string {
	var script strings.Builder
	script.WriteString("api='" + strings.ReplaceAll(a.client.BaseURL, "'", `'\''`) + "'\n")
	for line := range strings.Lines(onStartScript) {
		// A checkout on Windows may have changed the line ends.
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			script.WriteString(line + "\n")
		}
	}
	return script.String()
}

func (a *account) StopCall(id string) provider.Call {
	return provider.Call{
		Method: http.MethodPut, URL: a.client.BaseURL + instancePath(id), Body: `{"state":"stopped"}`,
		KeyEnv: "CONTAINER_API_KEY", KeyFile: keyFile,
	}
}
