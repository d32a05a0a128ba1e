package osservice

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The library's own definitions cannot be used. Its unit is wanted by a target that a user's systemd lacks, and quotes neither
// % nor variables; both would kill the daemon's jobs when it stops. It reads ours as templates, so no { may be left in them.

const (
	description = "Runs snipe's schedules and sees its runs through"
	// stopTime is more than the minute that the daemon may take to end.
	stopTime     = 90 * time.Second
	restartDelay = 10 * time.Second
)

// definition is what a manager is told. Others can read it, so it holds no secret.
type definition struct {
	executable string
	variables  map[string]string
	// logFile is for launchd, which keeps no log of its own.
	logFile string
}

func (d definition) unit() string {
	start := unitWord(d.executable)
	if strings.ContainsAny(d.executable, `"'\$`) { // systemd refuses or expands these in a program's name
		start = `/bin/sh -c 'exec "$$0" "$$@"' ` + unitWord(strings.ReplaceAll(d.executable, "$", "$$"))
	}
	var variables strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.variables)) {
		fmt.Fprintf(&variables, "Environment=%s\n", unitWord(name+"="+d.variables[name]))
	}
	return fmt.Sprintf(`# Written by "snipe service install", which replaces it. To change it: systemctl --user edit snipe
[Unit]
Description=%s
StartLimitIntervalSec=0

[Service]
ExecStart=%s daemon
%sRestart=always
RestartSec=%.0f
TimeoutStopSec=%.0f
# Jobs on this computer outlive the daemon, and it outlives one that runs out of memory.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`, description, start, variables.String(), restartDelay.Seconds(), stopTime.Seconds())
}

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "{", `\x7b`, "\n", `\n`, "\r", `\r`)

func unitWord(text string) string { return `"` + unitEscapes.Replace(text) + `"` }

func (d definition) plist() string {
	var variables strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.variables)) {
		fmt.Fprintf(&variables, "\t\t<key>%s</key><string>%s</string>\n", name, xmlText(d.variables[name]))
	}
	return fmt.Sprintf(xml.Header+`<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key><array><string>%s</string><string>daemon</string></array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><true/>
	<key>AbandonProcessGroup</key><true/>
	<key>ExitTimeOut</key><integer>%.0f</integer>
	<key>StandardOutPath</key><string>%[5]s</string>
	<key>StandardErrorPath</key><string>%[5]s</string>
</dict>
</plist>
`, name, xmlText(d.executable), variables.String(), stopTime.Seconds(), xmlText(d.logFile))
}

func xmlText(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // writing to a builder cannot fail
	return strings.ReplaceAll(escaped.String(), "{", "&#123;")
}
