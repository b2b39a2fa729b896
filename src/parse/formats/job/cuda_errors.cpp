#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

struct CudaError {
  int code;
  const char* spellings;  // its message, and its names in the runtime and driver APIs
};

// From cuda.h and driver_types.h. Some messages are common words, and count only after "CUDA".
constexpr std::array<CudaError, 14> cuda_errors_known{{
    {802, "system not yet initialized|cudaErrorSystemNotReady|CUDA_ERROR_SYSTEM_NOT_READY"},
    {803,
     "unsupported display driver|cudaErrorSystemDriverMismatch|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"},
    {804,
     "forward compatibility was "
     "attempted|cudaErrorCompatNotSupportedOnDevice|CUDA_ERROR_COMPAT_NOT_SUPPORTED"},
    {35,
     "driver version is insufficient|NVIDIA driver on your system is too "
     "old|cudaErrorInsufficientDriver"},
    {205, "mapping of buffer object failed|cudaErrorMapBufferObjectFailed|CUDA_ERROR_MAP_FAILED"},
    {711, "peer mapping resources exhausted|cudaErrorTooManyPeers|CUDA_ERROR_TOO_MANY_PEERS"},
    {217,
     "peer access is not supported "
     "between|cudaErrorPeerAccessUnsupported|CUDA_ERROR_PEER_ACCESS_UNSUPPORTED"},
    {214, "uncorrectable ECC error|cudaErrorECCUncorrectable|CUDA_ERROR_ECC_UNCORRECTABLE"},
    {220,
     "uncorrectable NVLink error|cudaErrorNvlinkUncorrectable|CUDA_ERROR_NVLINK_UNCORRECTABLE"},
    {226, "Invalid access of peer GPU memory over nvlink|cudaErrorContained|CUDA_ERROR_CONTAINED"},
    {700, "an illegal memory access was|cudaErrorIllegalAddress|CUDA_ERROR_ILLEGAL_ADDRESS"},
    {702, "the launch timed out|cudaErrorLaunchTimeout|CUDA_ERROR_LAUNCH_TIMEOUT"},
    {719, "unspecified launch failure|cudaErrorLaunchFailure|CUDA_ERROR_LAUNCH_FAILED"},
    {0,
     R"((?:CUDA|Cuda) (?:error|failure)(?::| at | \S+:\d| \d| ')|CUDA_ERROR_[A-Z]|cudaGetDeviceCount returned \d)"},
}};

bool read_cuda_error(Cursor& cursor, Notes& notes) {
  static const std::deque<Pattern> patterns = [] {
    std::deque<Pattern> all;
    for (const CudaError& error : cuda_errors_known) all.emplace_back(error.spellings);
    return all;
  }();
  // The source of a message is not a message, and NCCL and PyTorch mention errors that they
  // survive.
  if (contains(cursor.text(), "%s") || contains(cursor.text(), "NCCL INFO")) return false;
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    if (!patterns[i].find(cursor.text())) continue;
    const int code = cuda_errors_known.at(i).code;
    notes.event(EventKind::cuda_error, cursor.line(), {},
                code == 0 ? std::nullopt : std::optional(code));
    if (!has(std::array{0, 700, 702, 719}, code))
      notes.job.sign(MatchKind::logged_event, cursor.line());
    notes.test_failed(code == 217 ? Symptom::unavailable : Symptom::error, cursor.line());
    return true;
  }
  return false;
}

}  // namespace

Format cuda_errors() {
  std::vector<std::string> all;
  all.reserve(cuda_errors_known.size());
  for (const CudaError& error : cuda_errors_known) all.emplace_back(error.spellings);
  return {"CUDA error", join(all, "|"), read_cuda_error};
}

}  // namespace p2pdoctor::parse
