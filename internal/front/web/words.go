package web

import "github.com/gpu-snipe/snipe/internal/msg"

// words are the catalogue's entries under the names that the page's script has for them.
var words = map[string]*msg.Template{
	"runs": msg.PageRuns, "market": msg.PageMarket, "lab": msg.PageLab, "schedules": msg.PageSchedules, "spending": msg.PageSpending,
	"otherLang": msg.PageOtherLang, "simulated": msg.PageSimulated, "offline": msg.PageOffline, "point": msg.PagePoint,

	"open": msg.PageOpen, "billing": msg.PageBilling, "today": msg.PageToday, "last30Days": msg.PageLast30Days, "ever": msg.PageEver,
	"noRuns": msg.PageNoRuns, "older": msg.PageOlder, "newest": msg.PageNewest, "allRuns": msg.PageAllRuns,
	"machine": msg.PageMachine, "cost": msg.PageCost, "perHour": msg.PagePerHour, "checkpoint": msg.PageCheckpoint, "looks": msg.PagePolls,
	"timeline": msg.PageTimeline, "earlier": msg.PageEarlier, "log": msg.PageLog, "logCut": msg.PageLogCut, "noLog": msg.PageNoLog,
	"stop": msg.PageStop, "stopping": msg.PageStopping, "stopAsk": msg.PageStopAsk, "stopMeans": msg.PageStopMeans,
	"newOutput": msg.PageNewOutput, "itsSweep": msg.PageItsSweep, "checked": msg.PageChecked, "checking": msg.PageChecking,
	"metric": msg.PageMetric, "mainMetrics": msg.PageMainMetrics, "step": msg.AtStep,

	"cancel": msg.PageCancel, "close": msg.PageClose, "confirm": msg.PageConfirm, "showPrice": msg.PageShowPrice, "working": msg.OneMoment,
	"start": msg.PageStart, "savedJob": msg.PageSavedJob, "stopAll": msg.PageStopAll, "stopAllAsk": msg.PageStopAllAsk, "noJobs": msg.NoSavedJobs,
	"stopTrialMeans": msg.PageStopTrialMeans, "stopSweep": msg.PageStopSweep, "retryAsk": msg.PageRetryAsk, "retry": msg.ButtonRetry,
	"extend": msg.PageExtend, "extendAsk": msg.PageExtendAsk, "moreTime": msg.PageMoreTime, "moreBudget": msg.PageMoreBudget,

	"sweeps": msg.PageSweeps, "allSweeps": msg.PageAllSweeps, "trial": msg.PageTrial, "bestOf": msg.PageBestOf, "last": msg.PageLast,
	"state": msg.PageState, "time": msg.PageTime, "budget": msg.PageBudget, "someTrials": msg.PageSomeTrials, "noSweeps": msg.PageNoSweeps,

	"machines": msg.PageMachines, "anHour": msg.PageAnHour, "keptOnBy": msg.PageKeptOnBy, "stopsIfIdle": msg.PageStopsIfIdle, "wiped": msg.PageWiped,
	"up": msg.PageUp, "upAsk": msg.PageUpAsk, "down": msg.PageDown, "downAsk": msg.PageDownAsk, "downMeans": msg.PageDownMeans, "noMachines": msg.PageNoMachines,

	"model": msg.PageModel, "spot": msg.PageSpot, "inStock": msg.PageInStock, "price": msg.PagePrice, "best": msg.PageBest,
	"seen": msg.PageSeen, "cell": msg.PageCell, "unseen": msg.PageUnseen, "noHistory": msg.PageNoHistory,

	"byOwner": msg.PageByOwner, "idle": msg.PageIdle, "unknown": msg.PageUnknown, "load": msg.PageLoad, "idleSince": msg.PageIdleSince,
	"queue": msg.PageWaiting, "noLabs": msg.PageNoLabs,

	"next": msg.PageNext, "window": msg.PageWindow, "until": msg.PageUntil, "lastRun": msg.PageLastRun, "noSchedules": msg.PageNoSchedules,
	"inZone": msg.PageInZone, "daemonZone": msg.PageDaemonZone, "cannotStart": msg.PageCannotStart, "runNow": msg.PageRunNow, "runNowAsk": msg.PageRunNowAsk,
	"pause": msg.PagePause, "resume": msg.PageResume,

	"byDay": msg.PageByDay, "byModel": msg.PageByModel, "gpuHours": msg.PageGPUHours, "estimate": msg.PageEstimate, "noCosts": msg.PageNoCosts,
	"thisMonth": msg.PageThisMonth, "monthLeft": msg.PageMonthLeft, "byMonth": msg.PageByMonth,
}

func wordsIn(lang msg.Lang) map[string]string {
	texts := make(map[string]string, len(words))
	for name, template := range words {
		texts[name] = template.With().In(lang)
	}
	return texts
}
