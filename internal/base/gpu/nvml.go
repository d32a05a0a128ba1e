//go:build linux && cgo

package gpu

import (
	"math"
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

const hasNVML = true

var initNVML = sync.OnceValue(nvml.Init)

func readNVML(withProcesses bool) ([]Card, error) {
	if status := initNVML(); status != nvml.SUCCESS {
		return nil, status
	}
	count, status := nvml.DeviceGetCount()
	if status != nvml.SUCCESS {
		return nil, status
	}
	cards := make([]Card, count)
	for i := range cards {
		cards[i] = readDevice(i, withProcesses)
	}
	return cards, nil
}

// exported reports whether this driver has a function. Calling one that it lacks ends the process.
func exported(name string) bool { return nvml.Extensions().LookupSymbol(name) == nil }

func readDevice(index int, withProcesses bool) Card {
	card := Card{Index: index}
	// ok notes a card that is gone. Any other failure just leaves one figure unknown.
	ok := func(status nvml.Return) bool {
		if status == nvml.ERROR_GPU_IS_LOST || status == nvml.ERROR_RESET_REQUIRED {
			card.Fault = status.Error()
		}
		return status == nvml.SUCCESS
	}
	device, status := nvml.DeviceGetHandleByIndex(index)
	if status != nvml.SUCCESS {
		card.Fault = status.Error()
		return card
	}
	if name, status := device.GetName(); ok(status) {
		card.Name = name
	}
	if uuid, status := device.GetUUID(); ok(status) {
		card.UUID = uuid
	}
	readMemory(device, &card, ok)
	readSensors(device, &card, ok)
	readHealth(device, &card, ok)
	readComputeMode(device, &card, ok)
	if withProcesses || card.Unified {
		card.setProcesses(readProcesses(device))
	}
	return card
}

func readMemory(device nvml.Device, card *Card, ok func(nvml.Return) bool) {
	set := func(total, used, free uint64) {
		card.MemoryTotalMiB, card.MemoryUsedMiB, card.MemoryFreeMiB = new(int(total>>20)), new(int(used>>20)), new(int(free>>20))
	}
	// The first version of the call counts the driver's reserve as used.
	if exported("nvmlDeviceGetMemoryInfo_v2") {
		if memory, status := device.GetMemoryInfo_v2(); ok(status) {
			set(memory.Total, memory.Used, memory.Free)
			return
		}
	}
	memory, status := device.GetMemoryInfo()
	if ok(status) {
		set(memory.Total, memory.Used, memory.Free)
	}
	card.Unified = status == nvml.ERROR_NOT_SUPPORTED
}

func readSensors(device nvml.Device, card *Card, ok func(nvml.Return) bool) {
	if exported("nvmlDeviceGetUtilizationRates") {
		if load, status := device.GetUtilizationRates(); ok(status) {
			card.LoadPercent = new(int(load.Gpu))
		}
	}
	if exported("nvmlDeviceGetTemperature") {
		if celsius, status := device.GetTemperature(nvml.TEMPERATURE_GPU); ok(status) {
			card.TemperatureC = new(int(celsius))
		}
	}
	if exported("nvmlDeviceGetPowerUsage") {
		if milliwatts, status := device.GetPowerUsage(); ok(status) {
			card.PowerW = new(int(milliwatts+500) / 1000)
		}
	}
}

func readHealth(device nvml.Device, card *Card, ok func(nvml.Return) bool) {
	if exported("nvmlDeviceGetCurrentClocksThrottleReasons") {
		if reasons, status := device.GetCurrentClocksThrottleReasons(); ok(status) {
			card.Slowed = reasons&slowdownBits != 0
		}
	}
	if exported("nvmlDeviceGetTotalEccErrors") {
		if count, status := device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC); ok(status) && count > 0 {
			card.Fault = faultECC
		}
	}
	if exported("nvmlDeviceGetMigMode") {
		if mode, _, status := device.GetMigMode(); ok(status) && mode == nvml.DEVICE_MIG_ENABLE {
			card.Fault = faultMIG
		}
	}
	if exported("nvmlDeviceGetRemappedRows") {
		if _, _, _, failed, status := device.GetRemappedRows(); ok(status) && failed {
			card.Fault = faultRemap
		}
	}
}

func readComputeMode(device nvml.Device, card *Card, ok func(nvml.Return) bool) {
	if !exported("nvmlDeviceGetComputeMode") {
		return
	}
	if mode, status := device.GetComputeMode(); ok(status) {
		card.Exclusive = mode == nvml.COMPUTEMODE_EXCLUSIVE_PROCESS || mode == nvml.COMPUTEMODE_EXCLUSIVE_THREAD
		if mode == nvml.COMPUTEMODE_PROHIBITED {
			card.Fault = faultMode
		}
	}
}

// readProcesses returns the compute processes and those that only draw, and reports whether the first could be listed.
func readProcesses(device nvml.Device) (processes []Process, listed bool) {
	add := func(function string, list func() ([]nvml.ProcessInfo, nvml.Return), graphics bool) bool {
		if !exported(function) && !exported(function+"_v2") && !exported(function+"_v3") {
			return false
		}
		running, status := list()
		for _, p := range running {
			process := Process{PID: int(p.Pid), Graphics: graphics}
			if p.UsedGpuMemory != math.MaxUint64 {
				process.MemoryMiB = new(int(p.UsedGpuMemory >> 20))
			}
			if !graphics || !slices.ContainsFunc(processes, func(other Process) bool { return other.PID == process.PID }) {
				processes = append(processes, process)
			}
		}
		return status == nvml.SUCCESS
	}
	listed = add("nvmlDeviceGetComputeRunningProcesses", device.GetComputeRunningProcesses, false)
	add("nvmlDeviceGetGraphicsRunningProcesses", device.GetGraphicsRunningProcesses, true)
	return processes, listed
}
