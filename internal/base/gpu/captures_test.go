package gpu

import (
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// captures holds output of real cards, which is not part of this repository.
const captures = "../../../../shared/data/nvidia-smi"

// Each card is used/total memory, load, power, the count of compute processes, and any fault.
var captured = map[string]string{
	"h100-mig.idle": "59/81559 ? 71 0 " + faultMIG, "h100-mig.load": "11125/81559 ? 434 3 " + faultMIG,
	"h100.idle": "0/81559 0 70 0", "h100.load": "19818/81559 100 632 3",
	"l40s.idle": "0/46068 100 145 0", "l40s.load": "1235/46068 9 110 2",
	"rtx2080s-windows.idle": "702/8192 0 39 10", "rtx2080s-windows.load": "1296/8192 7 97 12",
	"rtx4080s.idle": "596/16376 0 26 1", "rtx4080s.load": "1474/16376 7 84 3",
	"3090-v13": "7/24576 0 35 0", "a100-sxm4-v12": "50/81920 ? 67 0 " + faultMIG,
	"dual_a5000-v13": "22437/24564 0 7 0; 17253/24564 0 14 0", "gtx-1660-ti": "0/5912 0 9 0",
	"rtx-3060-v12": "116/12288 0 12 0", "rtx-3080-v13": "9184/10240 65 142 0",
	"rtx-3090-v12": "1/24576 0 27 0", "tesla-t4": "1032/15360 0 27 0",
}

func TestEveryCaptureOfARealCard(t *testing.T) {
	tables, _ := filepath.Glob(captures + "/csv/*.gpu.csv")
	documents, _ := filepath.Glob(captures + "/xml/*.xml")
	if len(tables) == 0 {
		t.Skip("no captures beside the checkout")
	}
	fields := slices.Concat(basicFields, healthFields[0], []string{"name"})
	for _, path := range append(tables, documents...) {
		name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".xml"), ".gpu.csv")
		t.Run(name, func(t *testing.T) {
			var answer, apps string
			if slices.Contains(tables, path) {
				answer = columns(t, path, fields...)
				apps = columns(t, strings.Replace(path, ".gpu.", ".apps.", 1), "gpu_uuid", "pid", "used_gpu_memory", "process_name")
			} else {
				answer = fromXML(t, path, fields)
			}
			cards, err := parseSMI(fields, answer)
			if err != nil {
				t.Fatal(err)
			}
			addProcesses(cards, apps)
			var got []string
			for _, c := range cards {
				load := "?"
				if c.LoadPercent != nil {
					load = fmt.Sprint(*c.LoadPercent)
				}
				got = append(got, strings.TrimSpace(fmt.Sprintf("%d/%d %s %d %d %s", *c.MemoryUsedMiB, *c.MemoryTotalMiB, load, *c.PowerW, len(c.Processes), c.Fault)))
			}
			if strings.Join(got, "; ") != captured[name] {
				t.Errorf("got %q", got)
			}
			if apps != "" && (Idleness{}).Holds(cards[0], "me") != strings.HasSuffix(name, ".idle") {
				t.Errorf("its processes are misjudged: %+v", cards[0].Processes)
			}
		})
	}
}

// columns answers a narrower query from a capture of all fields.
func columns(t *testing.T, path string, fields ...string) (answer string) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.TrimLeadingSpace = true
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		var cells []string
		for _, field := range fields {
			column := slices.IndexFunc(rows[0], func(header string) bool { return strings.Fields(header)[0] == field })
			if column < 0 {
				t.Fatalf("the driver has no field %s", field)
			}
			cells = append(cells, row[column])
		}
		answer += strings.Join(cells, ", ") + "\n"
	}
	return answer
}

// fromXML answers the query with the values of a full report.
func fromXML(t *testing.T, path string, fields []string) (answer string) {
	t.Helper()
	var report struct {
		GPUs []struct {
			Name     string `xml:"product_name"`
			Total    string `xml:"fb_memory_usage>total"`
			Used     string `xml:"fb_memory_usage>used"`
			Load     string `xml:"utilization>gpu_util"`
			MIG      string `xml:"mig_mode>current_mig"`
			Recovery string `xml:"gpu_recovery_action"`
			Power1   string `xml:"power_readings>power_draw"`
			Power2   string `xml:"gpu_power_readings>power_draw"`
			Power3   string `xml:"gpu_power_readings>instant_power_draw"`
		} `xml:"gpu"`
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = xml.Unmarshal(data, &report)
	}
	if err != nil {
		t.Fatal(err)
	}
	for i, g := range report.GPUs {
		values := map[string]string{
			"index": fmt.Sprint(i), "name": g.Name, "memory.total": g.Total, "memory.used": g.Used, "utilization.gpu": g.Load,
			"mig.mode.current": g.MIG, "gpu_recovery_action": g.Recovery, "power.draw": cmp.Or(g.Power1, g.Power2, g.Power3),
		}
		var cells []string
		for _, field := range fields {
			cells = append(cells, cmp.Or(values[field], "[N/A]"))
		}
		answer += strings.Join(cells, ", ") + "\n"
	}
	return answer
}
