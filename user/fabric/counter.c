// SPDX-License-Identifier: LGPL-2.1-or-later
/* Counters of an endpoint's own operations. */
#include "counter.h"

static struct xfi_counter *xfi_counter(struct fid_cntr *fid)
{
	return container_of(fid, struct xfi_counter, fid);
}

static void xfi_counter_changed(struct xfi_counter *counter)
{
	counter->changed = true;
	xfi_wait_wake(&counter->wait);
}

void xfi_counter_count(struct xfi_counter *counter, bool failed)
{
	if (failed)
		counter->errors++;
	else
		counter->successes++;
	xfi_counter_changed(counter);
}

static uint64_t xfi_counter_get(struct xfi_counter *counter, const uint64_t *count)
{
	uint64_t value;

	pthread_mutex_lock(&counter->domain->lock);
	xfi_wait_progress(&counter->wait);
	value = *count;
	counter->changed = false;
	pthread_mutex_unlock(&counter->domain->lock);
	return value;
}

/* What has completed already is counted first, so that setting the count replaces it. */
static int xfi_counter_put(struct xfi_counter *counter, uint64_t *count, uint64_t value, bool add)
{
	pthread_mutex_lock(&counter->domain->lock);
	xfi_wait_progress(&counter->wait);
	*count = add ? *count + value : value;
	xfi_counter_changed(counter);
	pthread_mutex_unlock(&counter->domain->lock);
	return 0;
}

static uint64_t xfi_counter_read(struct fid_cntr *fid)
{
	return xfi_counter_get(xfi_counter(fid), &xfi_counter(fid)->successes);
}

static uint64_t xfi_counter_readerr(struct fid_cntr *fid)
{
	return xfi_counter_get(xfi_counter(fid), &xfi_counter(fid)->errors);
}

static int xfi_counter_add(struct fid_cntr *fid, uint64_t value)
{
	return xfi_counter_put(xfi_counter(fid), &xfi_counter(fid)->successes, value, true);
}

static int xfi_counter_set(struct fid_cntr *fid, uint64_t value)
{
	return xfi_counter_put(xfi_counter(fid), &xfi_counter(fid)->successes, value, false);
}

static int xfi_counter_adderr(struct fid_cntr *fid, uint64_t value)
{
	return xfi_counter_put(xfi_counter(fid), &xfi_counter(fid)->errors, value, true);
}

static int xfi_counter_seterr(struct fid_cntr *fid, uint64_t value)
{
	return xfi_counter_put(xfi_counter(fid), &xfi_counter(fid)->errors, value, false);
}

static int xfi_counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout_ms)
{
	struct xfi_counter *counter = xfi_counter(fid);
	int64_t deadline = xfi_deadline(timeout_ms);
	uint64_t errors;
	int err = 0;

	pthread_mutex_lock(&counter->domain->lock);
	errors = counter->errors;
	while (!err) {
		xfi_wait_progress(&counter->wait);
		if (counter->successes >= threshold)
			break;
		if (counter->errors != errors)
			err = -FI_EAVAIL;
		else
			err = xfi_wait_sleep(&counter->wait, &counter->domain->lock, deadline);
	}
	pthread_mutex_unlock(&counter->domain->lock);
	return err == -FI_EAGAIN ? -FI_ETIMEDOUT : err;
}

int xfi_counter_trywait(struct xfi_counter *counter)
{
	int err = -FI_EAGAIN;

	pthread_mutex_lock(&counter->domain->lock);
	xfi_wait_progress(&counter->wait);
	if (!counter->changed)
		err = xfi_wait_arm(&counter->wait);
	counter->changed = false;
	pthread_mutex_unlock(&counter->domain->lock);
	return err;
}

static int xfi_counter_control(struct fid *fid, int command, void *arg)
{
	struct xfi_counter *counter = container_of(fid, struct xfi_counter, fid.fid);

	return xfi_wait_control(&counter->wait, command, arg);
}

static int xfi_counter_close(struct fid *fid)
{
	struct xfi_counter *counter = container_of(fid, struct xfi_counter, fid.fid);
	int err = xfi_domain_remove_user(counter->domain, &counter->wait.nr_eps);

	if (err)
		return err;
	xfi_wait_destroy(&counter->wait);
	free(counter);
	return 0;
}

static struct fi_ops xfi_counter_fid_ops =
	XFI_FID_OPS(xfi_counter_close, XFI_UNSUPPORTED, xfi_counter_control);

static struct fi_ops_cntr xfi_counter_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = xfi_counter_read,
	.readerr = xfi_counter_readerr,
	.add = xfi_counter_add,
	.set = xfi_counter_set,
	.wait = xfi_counter_wait,
	.adderr = xfi_counter_adderr,
	.seterr = xfi_counter_seterr,
};

int xfi_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		     void *context)
{
	struct xfi_counter *counter;
	int err;

	if (attr->events != FI_CNTR_EVENTS_COMP)
		return -FI_ENOSYS;
	if (attr->flags)
		return -FI_EBADFLAGS;
	counter = calloc(1, sizeof(*counter));
	if (!counter)
		return -FI_ENOMEM;
	err = xfi_wait_init(&counter->wait, attr->wait_obj);
	if (err) {
		free(counter);
		return err;
	}
	counter->fid.fid = (struct fid) { FI_CLASS_CNTR, context, &xfi_counter_fid_ops };
	counter->fid.ops = &xfi_counter_ops;
	counter->domain = xfi_domain(domain);
	xfi_domain_add_user(counter->domain);
	*fid = &counter->fid;
	return 0;
}
