/* Complex tensors and their parts. A real tensor counts as one whose imaginary parts are 0, unless it says otherwise.

   As in PyTorch, the gradient of z = x + iy is dL/dx + i dL/dy. So whatever is composed of these functions and of real
   operations has the right gradient. */
#pragma once

#include "core/tensor.h"

/* Views, between complex elements and a last dimension of 2. Each needs a tensor of the other kind. */
tc_tensor *tc_view_as_real(tc_call *c, tc_tensor *t);
tc_tensor *tc_view_as_complex(tc_call *c, tc_tensor *t);
/* The second, with a copy where the layout allows no view. */
tc_tensor *tc_as_complex(tc_call *c, tc_tensor *t);

/* Views. The second needs a complex tensor. */
tc_tensor *tc_real_part(tc_call *c, tc_tensor *t);
tc_tensor *tc_imag_part(tc_call *c, tc_tensor *t);

/* The operands broadcast, and promote to float32 or float64. */
tc_tensor *tc_complex_of(tc_call *c, tc_tensor *real, tc_tensor *imag);
/* A copy, or t itself if it is real. */
tc_tensor *tc_conj(tc_call *c, tc_tensor *t);
