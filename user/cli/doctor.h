/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef DOCTOR_H
#define DOCTOR_H

#include <netdb.h>
#include <sys/resource.h>

#include "cli.h"

#define RDMA_SYSFS	"/sys/class/infiniband"
#define WHY_BOUNCED	"the device's DMA goes through bounce buffers, or is not coherent"

/**
 * struct port - where the checks of a device run
 * @device: the device's name
 * @number: its first active port, or 1 if none is active
 * @active: that port is active
 * @infiniband: its link layer is InfiniBand, which can connect without an IP address
 * @host: one of its IP addresses, or empty; a report never shows it
 */
struct port {
	const char *device;
	int number;
	bool active;
	bool infiniband;
	char host[NI_MAXHOST];
};

/* These go from best to worst. */
enum outcome { WORKS, NOT_RUN, FALLS_BACK, FAILS };

/**
 * struct finding - what a check has found
 * @outcome: how it went
 * @detail: why, or for a check that works, how; may be empty
 * @ep: the endpoint as it was after connecting; all zero if there was none
 */
struct finding {
	enum outcome outcome;
	char detail[512];
	struct xrma_ep_info ep;
};

struct trial;

struct check {
	const char *name;
	void (*run)(struct trial *trial);
};

/* doctor.c */
rlim_t memlock_limit(void);

/* doctor_port.c */
void device_driver(const char *device, char *driver, size_t size);
const char *device_unusable(const char *device);
bool device_bounces(const char *device);
bool port_read(const struct port *port, const char *file, char *text, size_t size);
void port_find(struct port *port, const char *device);

/* doctor_paths.c: the first check only connects, and the list ends with one that has no name. */
extern const struct check path_checks[];
void check_run(const struct check *check, const struct port *port, struct finding *finding);

/* doctor_device.c */
int doctor_device(const char *device);

#endif /* DOCTOR_H */
