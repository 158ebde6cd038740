// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/source.h"

#include <assert.h>
#include <utlist.h>

#include "sources/loop.h"

void source_add(struct source_context *context, struct source *source, const struct source_ops *ops)
{
	assert(ops->free);
	source->ops = ops;
	source->context = context;
	DL_APPEND(context->sources, source);
	if (ops->observe)
		LL_APPEND2(context->observers, source, next_observer);
}

void source_emit(struct source *source, struct event *event)
{
	struct source_context *context = source->context;
	struct source *observer;

	context->sink(context->userdata, event);
	LL_FOREACH2(context->observers, observer, next_observer)
	observer->ops->observe(observer, event);
}

void source_emit_lost(struct source *source, uint64_t count)
{
	source->context->lost_events += count;
	source_emit(source, &(struct event){ EVENT_LOST, now_usec() });
}

void source_context_flush(struct source_context *context)
{
	struct source *source;

	if (context->flushing)
		return;
	context->flushing = true;
	DL_FOREACH(context->sources, source)
		if (source->ops->flush)
			source->ops->flush(source);
	context->flushing = false;
}

void source_context_deinit(struct source_context *context)
{
	struct source *oldest = TAKE_PTR(context->sources);

	context->observers = nullptr;
	for (struct source *source = oldest ? oldest->prev : nullptr, *older; source;
	     source = older) {
		older = source == oldest ? nullptr : source->prev;
		source->ops->free(source);
	}
}
