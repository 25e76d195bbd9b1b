/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Passes work requests through mlx5's own builder, to learn whether mlx5 would take them.
 *
 * The builder is wr.c of the kernel's source, which is compiled in place. With MLX5_SRC set to a
 * directory that has the contents of drivers/infiniband/hw/mlx5, a module's Kbuild needs:
 *
 *	NAME-y += mlx5_builder.o
 *	CFLAGS_mlx5_builder.o += -I$(MLX5_SRC)
 *
 * The source must be of the same version as the kernel's headers. No CONFIG_MLX5_* option is
 * needed, and no symbol of mlx5_core.ko.
 */
#ifndef MLX5_BUILDER_H
#define MLX5_BUILDER_H

#include <linux/types.h>

struct ib_qp_cap;
struct ib_send_wr;
struct mlx5_builder;

struct mlx5_builder *mlx5_builder_create(const struct ib_qp_cap *cap,
					 bool umr_modify_atomic_disabled);
int mlx5_builder_post(struct mlx5_builder *b, const struct ib_send_wr *wr, unsigned int mr_pages);
void mlx5_builder_destroy(struct mlx5_builder *b);

#endif /* MLX5_BUILDER_H */
