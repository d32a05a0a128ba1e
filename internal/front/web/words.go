package web

import "github.com/gpu-snipe/snipe/internal/msg"

// words are the catalogue's entries under the names that the page's script has for them.
var words = map[string]*msg.Template{
	"runs": msg.PageRuns, "market": msg.PageMarket, "lab": msg.PageLab, "schedules": msg.PageSchedules, "spending": msg.PageSpending,
	"otherLang": msg.PageOtherLang, "simulated": msg.PageSimulated, "offline": msg.PageOffline, "point": msg.PagePoint,

	"open": msg.PageOpen, "billing": msg.PageBilling, "today": msg.PageToday, "month": msg.PageMonth, "ever": msg.PageEver,
	"noRuns": msg.NoRuns, "older": msg.PageOlder, "newest": msg.PageNewest, "allRuns": msg.PageAllRuns,
	"machine": msg.PageMachine, "cost": msg.PageCost, "perHour": msg.PagePerHour, "checkpoint": msg.PageCheckpoint, "looks": msg.PagePolls,
	"timeline": msg.PageTimeline, "earlier": msg.PageEarlier, "log": msg.PageLog, "logCut": msg.PageLogCut, "noLog": msg.PageNoLog,
	"stop": msg.PageStop, "stopping": msg.PageStopping, "stopAsk": msg.PageStopAsk, "stopMeans": msg.PageStopMeans, "cancel": msg.PageCancel,

	"model": msg.PageModel, "spot": msg.PageSpot, "inStock": msg.PageInStock, "price": msg.PagePrice, "best": msg.PageBest,
	"seen": msg.PageSeen, "cell": msg.PageCell, "unseen": msg.PageUnseen, "noHistory": msg.PageNoHistory,

	"byOwner": msg.PageByOwner, "idle": msg.PageIdle, "unknown": msg.PageUnknown, "load": msg.PageLoad, "idleSince": msg.PageIdleSince,
	"queue": msg.PageWaiting, "noLabs": msg.PageNoLabs,

	"next": msg.PageNext, "window": msg.PageWindow, "until": msg.PageUntil, "lastRun": msg.PageLastRun, "noSchedules": msg.PageNoSchedules,
	"waiting": msg.PageDue, "running": msg.StateRunning, "done": msg.PageDone,

	"byDay": msg.PageByDay, "byModel": msg.PageByModel, "gpuHours": msg.PageGPUHours, "estimate": msg.PageEstimate, "noCosts": msg.NoCosts,
}

func wordsIn(lang msg.Lang) map[string]string {
	texts := make(map[string]string, len(words))
	for name, template := range words {
		texts[name] = template.With().In(lang)
	}
	return texts
}
