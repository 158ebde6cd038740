// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Memory regions. With no DMA device, key 0 and a kernel client's address are a plain pointer. */
#include <rdma/ib_umem.h>

#include "vhca.h"

struct vhca_mr {
	struct ib_mr mr;
	struct ib_umem *umem; /* NULL for the kernel's */
	u64 start;
};

static DEFINE_XARRAY_ALLOC1(regions);

static bool copy_one(const struct ib_sge *sge, void *bytes, size_t size, bool to_list)
{
	struct vhca_mr *mr;
	struct sg_table *pages;

	if (!sge->lkey) {
		void *buffer = ib_virt_dma_to_ptr(sge->addr);

		memcpy(to_list ? buffer : bytes, to_list ? bytes : buffer, size);
		return true;
	}
	mr = xa_load(&regions, sge->lkey);
	if (!mr || sge->addr < mr->start || sge->addr - mr->start + size > mr->umem->length)
		return false;
	pages = &mr->umem->sgt_append.sgt;
	return sg_copy_buffer(pages->sgl, pages->orig_nents, bytes, size,
			      sge->addr - mr->start + ib_umem_offset(mr->umem), !to_list) == size;
}

bool vhca_copy(const struct ib_sge *list, int count, void *bytes, size_t size, bool to_list)
{
	for (int i = 0; i < count && size; i++) {
		size_t part = min_t(size_t, size, list[i].length);

		if (!copy_one(&list[i], bytes, part, to_list))
			return false;
		bytes += part;
		size -= part;
	}
	return !size;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	struct vhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	return mr ? &mr->mr : ERR_PTR(-ENOMEM);
}

/* nvme-rdma fills a pool with these before it connects. */
static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	return get_dma_mr(pd, 0);
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *list, int count, unsigned int *offset)
{
	return count;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhca_mr *mr = container_of(ibmr, struct vhca_mr, mr);

	if (mr->umem)
		scoped_guard(spinlock_irqsave, &vhca_lock)
			xa_erase(&regions, ibmr->lkey);
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 address, u64 size, u64 start, int access,
				 struct ib_udata *udata)
{
	struct ib_umem *umem = ib_umem_get(pd->device, address, size, access);
	struct vhca_mr *mr;

	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (mr) {
		mr->umem = umem;
		mr->start = start;
		if (!xa_alloc(&regions, &mr->mr.lkey, mr, xa_limit_32b, GFP_KERNEL))
			return &mr->mr;
	}
	ib_umem_release(umem);
	kfree(mr);
	return ERR_PTR(-ENOMEM);
}

const struct ib_device_ops vhca_memory_ops = {
	.alloc_mr = alloc_mr,
	.dereg_mr = dereg_mr,
	.get_dma_mr = get_dma_mr,
	.map_mr_sg = map_mr_sg,
	.reg_user_mr = reg_user_mr,
};
