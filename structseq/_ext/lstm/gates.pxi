# The steps of gates.h, for the sequences of a batch. Every array has a row for each sequence.

cdef extern from "lstm/gates.h" nogil:
    void lstm_forward(float* gates, const float* recurrent, const float* bias,
                      const float* c_before, float* c, float* h, index size)
    void lstm_backward(const float* gates, const float* c_before, const float* c, const float* d_h,
                       float* d_c, float* d_sums, index size)


def lstm_step(float[:, ::1] gates, const float[:, ::1] recurrent, const float[::1] bias,
              const float[:, ::1] c_before, float[:, ::1] c, float[:, ::1] h):
    """Turn the input's part of the gates' sums into the gates, and write c and h."""
    cdef index row
    with nogil:
        for row in range(c.shape[0]):
            lstm_forward(&gates[row, 0], &recurrent[row, 0], &bias[0], &c_before[row, 0],
                         &c[row, 0], &h[row, 0], c.shape[1])


def lstm_step_back(const float[:, ::1] gates, const float[:, ::1] c_before, const float[:, ::1] c,
                   const float[:, ::1] d_h, float[:, ::1] d_c, float[:, ::1] d_sums):
    """Write the gradient of the gates' sums, and turn that of c into that of c_before."""
    cdef index row
    with nogil:
        for row in range(c.shape[0]):
            lstm_backward(&gates[row, 0], &c_before[row, 0], &c[row, 0], &d_h[row, 0],
                          &d_c[row, 0], &d_sums[row, 0], c.shape[1])
