package web

import (
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gpu-snipe/snipe/internal/testkit/browser"
)

// BenchmarkPage loads the page of a ledger with 10,000 runs and 5,000 stopped disks, and a run that has reported a million values. Nothing is cached between loads.
func BenchmarkPage(t *testing.B) {
	f := serve(t)
	f.addFinished(10_000)
	f.addStops(5_000)
	f.writeMetrics(1_000_000)
	measure := func(name string, once func(*testing.B) float64) {
		t.Run(name, func(t *testing.B) {
			var times []float64
			for t.Loop() {
				times = append(times, once(t))
			}
			slices.Sort(times)
			t.ReportMetric(times[len(times)/2], "median-ms")
			t.ReportMetric(times[len(times)-1], "worst-ms")
		})
	}
	requests := func(*testing.B) float64 {
		began := time.Now()
		f.ask("GET /")
		get[runsView](f, "runs")
		get[spendingView](f, "spending")
		return time.Since(began).Seconds() * 1000
	}
	measure("RequestsAtStart", func(t *testing.B) float64 { // while the spending is first summed
		must(t, f.Close())
		f.listen()
		return requests(t)
	})
	measure("Requests", requests)

	b := browser.Open(t)
	// By the browser's clock, from the start of navigation until the end of the first frame in which shown holds.
	painted := func(from, to, shown string) func(*testing.B) float64 {
		return func(*testing.B) float64 {
			b.Do(chromedp.Navigate(from))
			time.Sleep(time.Second / 2) // the browser clears away the last page, and readies a process for the next
			b.Do(chromedp.Navigate(to))
			return browser.Evaluate[float64](b, `new Promise(done => {
				const check = () => requestAnimationFrame(() => `+shown+` ? setTimeout(() => done(performance.now())) : check());
				check();
			})`)
		}
	}
	const complete = `document.querySelector('.run') && document.querySelectorAll('.tile').length === 4`
	measure("OneLineFromBlank", painted("about:blank", f.Origin, "true")) // the refusal: what the browser costs by itself
	measure("FromBlank", painted("about:blank", f.URL(), complete))
	measure("Again", painted(f.URL()+"&lang=en", f.URL(), complete))

	// From the change of view, which asks for its data, until the end of the first frame that has it.
	drawn := func(view, shown string) func(*testing.B) float64 {
		return func(*testing.B) float64 {
			browser.Evaluate[string](b, `location.hash = 'lab'`)
			b.Await(".card", "")
			return browser.Evaluate[float64](b, `new Promise(done => {
				const began = performance.now(), check = () => requestAnimationFrame(() => `+shown+` ? setTimeout(() => done(performance.now() - began)) : check());
				location.hash = '`+view+`';
				check();
			})`)
		}
	}
	measure("Runs", drawn("runs", complete))
	measure("Spending", drawn("spending", `document.querySelector('.month')`))
	measure("Curve", drawn("run?id=live", `document.querySelector('.plot path')`))
}
