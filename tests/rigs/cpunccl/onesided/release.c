/*
 * The only file that is compiled for each release of NCCL, against that release's own headers:
 * the layout of a device communicator and of its rings changes from one to the next.
 */
#include "release.h"

#include <assert.h>
#include <stdalign.h>
#include <stdlib.h>

#include "../cuda/own_kernels.h"

#define SINCE(minor, patch) (NCCL_VERSION_CODE >= NCCL_VERSION(2, minor, patch))

/* These let a C compiler read headers that were written for C++. Only code is left out. */
#include <nccl_device/utility.h>
#undef NCCL_HOST_DEVICE_INLINE
#define NCCL_HOST_DEVICE_INLINE
#if !SINCE(31, 0)
#define _NCCL_GIN_DEVICE_COMMON_H_
#define nullptr NULL
#undef alignas
#define alignas(type) __attribute__((aligned(alignof(type))))
typedef struct ncclMultimemHandle ncclMultimemHandle;
#endif

#include <nccl_device/gin/proxy/gin_proxy_device_host_common.h>
#include <nccl_device/impl/comm__types.h>
#if __has_include(<nccl_device/host.h>)
#include <nccl_device/host.h>
#endif

#if !SINCE(29, 7)
#define ginConnectionCount ginContextCount
#endif
#if SINCE(31, 0)
#define ginWins ginWinsDefaultBackend
#endif
#ifdef NCCL_GIN_PROXY_GFD_SHORT_VERSION
#define DESCRIPTOR_WORDS ncclGinProxyGfdShortQwords
#else
#define DESCRIPTOR_WORDS ncclGinProxyGfdQwords
#endif

#define VIEW(pointer) ((__typeof__(pointer))softcuda_kernel_view(pointer))

/* 2.28 has puts of immediate values too, but its proxy crashes on them before it calls a plugin. */
const struct release release = { .has_values = SINCE(29, 7),
				 .has_va_signals = SINCE(29, 7),
				 .has_gets = SINCE(30, 0) };

struct gin {
	ncclDevComm_t device;
};

/* Where a context's state is. Before 2.30, device communicators share their words and contexts. */
struct context {
	const ncclGinProxyGpuCtx_t *rings;
	int connection;
	uint32_t first_signal, first_counter;
};

static struct context find_context(const ncclDevComm_t *device, int index)
{
	struct context context = { 0 };

#if SINCE(29, 7) && !SINCE(30, 0)
	index += device->ginContextBase;
#endif
#if !SINCE(30, 0)
	context.first_signal = device->ginSignalBase;
	context.first_counter = device->ginCounterBase;
#endif
	context.connection = index % device->ginConnectionCount;
	context.rings = VIEW(device->ginHandles[context.connection]);
	context.rings += index / device->ginConnectionCount;
	return context;
}

ncclResult_t window_register(ncclComm_t communicator, struct window *window)
{
	return ncclCommWindowRegister(communicator, window->memory, window->bytes,
				      (ncclWindow_t *)&window->handle, NCCL_WIN_COLL_SYMMETRIC);
}

ncclResult_t window_deregister(ncclComm_t communicator, struct window *window)
{
	return ncclCommWindowDeregister(communicator, window->handle);
}

/* The kernel that ncclDevCommDestroy launches in 2.29.7. */
static void reset_every_word(void **arguments)
{
	struct gin gin = { *(const ncclDevComm_t *)arguments[0] };

	for (int context = 0; context < gin_contexts(&gin); context++) {
		for (int index = 0; index < gin.device.ginSignalCount; index++)
			gin_reset_signal(&gin, context, index);
		gin_take_counter(&gin, context);
	}
}

ncclResult_t gin_create(ncclComm_t communicator, int contexts, int signals, struct gin **created)
{
#if SINCE(29, 7)
	ncclDevCommRequirements_t needs = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;

	needs.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
#else
	ncclDevCommRequirements_t needs = { .ginForceEnable = true };
#endif
	struct gin *gin = calloc(1, sizeof(*gin));

	needs.ginContextCount = contexts;
	needs.ginSignalCount = signals;
	needs.ginCounterCount = 1;
	softcuda_define_kernel("_Z39ncclDevKernelGinResetSignalsAndCounters11ncclDevComm",
			       reset_every_word);

	ncclResult_t result =
		gin ? ncclDevCommCreate(communicator, &needs, &gin->device) : ncclSystemError;

	if (result == ncclSuccess)
		*created = gin;
	else
		free(gin);
	return result;
}

ncclResult_t gin_destroy(ncclComm_t communicator, struct gin *gin)
{
	ncclResult_t result = ncclDevCommDestroy(communicator, &gin->device);

	gin_forget(gin);
	return result;
}

void gin_forget(struct gin *gin)
{
	free(gin);
}

int gin_contexts(const struct gin *gin)
{
	return gin->device.ginContextCount;
}

int gin_connections(const struct gin *gin)
{
	return gin->device.ginConnectionCount;
}

uint32_t gin_depth(const struct gin *gin)
{
	return find_context(&gin->device, 0).rings->queueSize;
}

/* Fills two words: an offset in the plugin's window, and the plugin's handle for that window. */
static void describe_place(ncclGinProxyQword_t *words, struct place place, int connection)
{
	if (!place.window)
		return;

	const struct ncclWindow_vidmem *record = VIEW(place.window->handle);

	words[0].srcOff.srcOff = (uint64_t)record->ginOffset4K * 4096 + place.offset;
	words[1].srcHandle.srcHandle = (uintptr_t)record->ginWins[connection];
}

static void describe_value(ncclGinProxyQword_t *words, uint64_t value)
{
	words[ncclGinProxyGfdInlineLow].inlineLow.inlineValLow = value;
	words[ncclGinProxyGfdInlineLow].inlineLow.inlineValLow2 = value >> 32;
	words[ncclGinProxyGfdInlineHigh].inlineHigh.inlineValHigh = value >> 48;
}

static void describe_completion(ncclGinProxyQword_t *words, const struct gin_operation *operation,
				struct context context)
{
	ncclGinProxyQword_t *completion = &words[ncclGinProxyGfdCompletion];
	ncclGinProxyQword_t *rest = &words[ncclGinProxyGfdSignalVal];

	completion->completion.counterId = context.first_counter;
	completion->completion.signalId = context.first_signal + operation->signal.index;
	completion->completion.signalValLow = operation->signal.amount;
	rest->signalVal.signalValLow2 = operation->signal.amount >> 16;
	rest->signalVal.signalValHigh = operation->signal.amount >> 32;
#if SINCE(30, 7)
	rest->signalVal.isStrongSignal = !operation->signal.is_weak;
#endif
}

static unsigned opcode(const struct gin_operation *operation)
{
	uint64_t amount = operation->signal.amount;
	unsigned code = 0;

#if SINCE(30, 0)
	if (operation->kind == GIN_GET || operation->kind == GIN_FLUSH)
		return operation->kind == GIN_GET ? ncclGinProxyOpGet : ncclGinProxyOpFlush;
#endif
	if (amount)
		code = amount == 1 ? ncclGinProxyOpWithSignalInc : ncclGinProxyOpWithSignalAdd;
#if SINCE(29, 7)
	if (operation->signal.word.window)
		return code | ncclGinProxyOpVASignal;
#endif
	if (operation->kind == GIN_PUT_VALUE)
		code |= ncclGinProxyOpWithInline;
	return code | ncclGinProxyOpPut | (operation->counts ? ncclGinProxyOpWithCounter : 0);
}

static void describe(ncclGinProxyQword_t *words, const struct gin_operation *operation,
		     struct context context)
{
	bool has_va_signal = operation->signal.word.window;

#if SINCE(30, 0)
	words[ncclGinProxyGfdHeader].header.version = NCCL_GIN_PROXY_GFD_VERSION;
	words[ncclGinProxyGfdHeaderExt].headerExt.op = opcode(operation);
#else
	words[ncclGinProxyGfdHeader].header.op = opcode(operation);
#endif
	words[ncclGinProxyGfdHeader].header.size = operation->bytes;
	if (operation->kind == GIN_PUT_VALUE)
		describe_value(words, operation->value);
	else
		describe_place(&words[ncclGinProxyGfdSrcOff],
			       has_va_signal ? operation->signal.word : operation->from,
			       context.connection);
	describe_place(&words[ncclGinProxyGfdDstOff], operation->to, context.connection);
	describe_completion(words, operation, context);
}

bool gin_post(const struct gin *gin, int context, int peer, const struct gin_operation *operation)
{
	struct context found = find_context(&gin->device, context);
	uint32_t depth = found.rings->queueSize;
	ncclGinProxyQword_t words[DESCRIPTOR_WORDS] = { 0 };

	if (gin_pending(gin, context, peer) == depth)
		return false;
	describe(words, operation, found);

	uint32_t position = VIEW(found.rings->pis)[peer]++;
	void *slot = &VIEW(found.rings->queues)[peer * depth + position % depth];

	/* Bit 0 of each word says that it has been written. NCCL looks at the first word first. */
	for (int i = DESCRIPTOR_WORDS - 1; i >= 0; i--)
		__atomic_store_n((uint64_t *)slot + i, words[i].raw | 1, __ATOMIC_RELEASE);
	return true;
}

uint32_t gin_pending(const struct gin *gin, int context, int peer)
{
	const ncclGinProxyGpuCtx_t *rings = find_context(&gin->device, context).rings;

	return VIEW(rings->pis)[peer] - __atomic_load_n(&VIEW(rings->cis)[peer], __ATOMIC_ACQUIRE);
}

static uint64_t *signal_word(struct context context, int index)
{
	return &VIEW(context.rings->signals)[context.first_signal + index];
}

uint64_t gin_signal(const struct gin *gin, int context, int index)
{
	struct context found = find_context(&gin->device, context);
	uint64_t value = __atomic_load_n(signal_word(found, index), __ATOMIC_ACQUIRE);

#if SINCE(30, 7)
	value -= VIEW(found.rings->signalOffsets)[index];
#endif
	return value;
}

void gin_reset_signal(const struct gin *gin, int context, int index)
{
	struct context found = find_context(&gin->device, context);

#if SINCE(30, 7)
	VIEW(found.rings->signalOffsets)[index] += gin_signal(gin, context, index);
#else
	__atomic_store_n(signal_word(found, index), 0, __ATOMIC_RELEASE);
#endif
}

uint64_t gin_take_counter(const struct gin *gin, int context)
{
	struct context found = find_context(&gin->device, context);

	return __atomic_exchange_n(&VIEW(found.rings->counters)[found.first_counter], 0,
				   __ATOMIC_ACQ_REL);
}

ncclResult_t host_put_signal(ncclComm_t communicator, int peer, struct place from, struct place to,
			     size_t bytes, cudaStream_t stream)
{
#if SINCE(29, 2)
	if (!bytes)
		return ncclSignal(peer, 0, 0, 0, communicator, stream);
	return ncclPutSignal(from.window->memory + from.offset, bytes, ncclUint8, peer,
			     to.window->handle, to.offset, 0, 0, 0, communicator, stream);
#else
	return ncclInvalidUsage;
#endif
}

ncclResult_t host_wait_signal(ncclComm_t communicator, int peer, cudaStream_t stream)
{
#if SINCE(29, 2)
	return ncclWaitSignal(1, &(ncclWaitSignalDesc_t){ .opCnt = 1, .peer = peer }, communicator,
			      stream);
#else
	return ncclInvalidUsage;
#endif
}
