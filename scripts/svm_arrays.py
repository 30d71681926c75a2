"""For scripts/conformance: a pytest plugin with which PyOpenCL's arrays lie in SVM unless they name an allocator."""
from typing import Any

import pyopencl as cl
from pyopencl.array import Array
from pyopencl.tools import SVMAllocator

make_array = Array.__init__


def make_array_in_svm(self: Array, cq: Any, shape: Any, dtype: Any, order: str = "C", allocator: Any = None,
                      *rest: Any, **named: Any) -> None:
    queue = named.get("_queue") if named.get("_fast") else cq
    if allocator is None and isinstance(queue, cl.CommandQueue):
        allocator = SVMAllocator(queue.context, queue=queue)
    make_array(self, cq, shape, dtype, order, allocator, *rest, **named)


Array.__init__ = make_array_in_svm
