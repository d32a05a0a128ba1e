/* A stand-in libnvidia-ml with three cards, of which the first has fallen off the bus.
   With -DOLD_DRIVER it lacks the newer functions, and calling one would end the process.
   With -DLAB it has six, in the states that the enum names. */
#include <stdint.h>
#include <stdio.h>

#define MIB (1024ULL * 1024)
enum { OK = 0, NOT_SUPPORTED = 3, GPU_IS_LOST = 15 };
typedef struct { uint64_t total, free, used; } memory;
typedef struct { uint32_t version; uint64_t total, reserved, free, used; } memory_v2;

int nvmlInit(void) { return OK; }
int nvmlInit_v2(void) { return OK; }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return code == GPU_IS_LOST ? "GPU is lost" : "error"; }
int nvmlDeviceGetHandleByIndex_v2(uint32_t i, uintptr_t *device) { *device = i; return i == 0 ? GPU_IS_LOST : OK; }
int nvmlDeviceGetName(uintptr_t device, char *name, uint32_t size) { snprintf(name, size, "Stand-in RTX 4090"); return OK; }
int nvmlDeviceGetUUID(uintptr_t device, char *id, uint32_t size) { snprintf(id, size, "GPU-%d", (int)device); return OK; }

#ifdef LAB
enum { SMALL_JOB = 1, DESKTOP, PROHIBITED, UNIFIED, EXCLUSIVE_JOB };
typedef struct { uint32_t pid; uint64_t used; uint32_t gpu_instance, compute_instance; } process;

/* list answers with that many processes of another container, of 700 MiB each. */
static int list(uint32_t n, uint32_t *count, process *all) {
	enum { INSUFFICIENT_SIZE = 7 };
	uint32_t room = *count;
	*count = n;
	if (room < n) return INSUFFICIENT_SIZE;
	while (n--) all[n] = (process){5000000 + n, 700 * MIB};
	return OK;
}

int nvmlDeviceGetCount_v2(uint32_t *count) { *count = 6; return OK; }
int nvmlDeviceGetMemoryInfo(uintptr_t device, memory *m) {
	uint64_t used = device == DESKTOP ? 2100 : 700;
	*m = (memory){24564 * MIB, (24564 - used) * MIB, used * MIB};
	return device == UNIFIED ? NOT_SUPPORTED : OK;
}
int nvmlDeviceGetUtilizationRates(uintptr_t device, uint32_t *rates) { rates[0] = rates[1] = 0; return OK; }
int nvmlDeviceGetComputeMode(uintptr_t device, int *mode) { *mode = device == PROHIBITED ? 2 : device == EXCLUSIVE_JOB ? 3 : 0; return OK; }
int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t device, uint32_t *count, process *all) { return list(device == SMALL_JOB || device == EXCLUSIVE_JOB, count, all); }
int nvmlDeviceGetGraphicsRunningProcesses_v3(uintptr_t device, uint32_t *count, process *all) { return list(device == DESKTOP ? 3 : 0, count, all); }
#else
int nvmlDeviceGetCount_v2(uint32_t *count) { *count = 3; return OK; }
int nvmlDeviceGetMemoryInfo(uintptr_t device, memory *m) { *m = (memory){24564 * MIB, 24113 * MIB, 451 * MIB}; return OK; }
#endif

#if !defined(OLD_DRIVER) && !defined(LAB)
int nvmlDeviceGetMemoryInfo_v2(uintptr_t device, memory_v2 *m) { *m = (memory_v2){m->version, 24564 * MIB, 450 * MIB, 24113 * MIB, 1 * MIB}; return OK; }
int nvmlDeviceGetUtilizationRates(uintptr_t device, uint32_t *rates) { return NOT_SUPPORTED; }
int nvmlDeviceGetTemperature(uintptr_t device, int sensor, uint32_t *celsius) { *celsius = 33; return OK; }
int nvmlDeviceGetPowerUsage(uintptr_t device, uint32_t *milliwatts) { *milliwatts = 21600; return OK; }
int nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t device, uint64_t *reasons) { *reasons = 0x40; return OK; }
int nvmlDeviceGetTotalEccErrors(uintptr_t device, int type, int counter, uint64_t *count) { *count = device == 1; return OK; }
#endif
