// The lines that say why a job failed, in the words of NCCL, PyTorch, Gloo, vLLM, SGLang,
// TensorRT-LLM, DeepSpeed, Ray and Slurm.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

struct Wording {
  MatchKind kind;
  const char* expression;
};

// The first that fits a line decides it, so a reason comes before the error that carries it.
constexpr auto wordings = std::to_array<Wording>({
    {MatchKind::duplicate_gpu, "Duplicate GPU detected|Multiple Ranks are using the same GPU"},
    {MatchKind::pinned_memory_full,
     "Failed to CUDA host alloc|(?:cudaHostAlloc|cudaMallocHost)\\S* (?:failed|returned)"},
    {MatchKind::host_memory_full,
     "oom[-_]kill event|: Out Of Memory$|killed due to (?:memory pressure|the node running low)|"
     "DefaultCPUAllocator: (?:can't allocate|not enough) memory|OOMKilled|WARN Failed to malloc"},
    {MatchKind::gpu_memory_full,
     "CUDA out of memory|OutOfMemoryError|(?:CUDA|Cuda) (?:error|failure|Error):? (?:2 )?'?out of "
     "memory|"
     "Failed to CUDA (?:calloc|malloc)|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|"
     "CUBLAS_STATUS_ALLOC_FAILED|No available memory for the cache blocks|"
     "is less than desired GPU memory utilization|Not enough memory\\. Please try to increase|"
     "RESOURCE_EXHAUSTED: Out of memory|\\): out of memory|:\\d+ 'out of memory'|Error Code 2: "
     "OutOfMemory"},
    {MatchKind::no_interface,
     "no socket interface found|NET/Socket : no interface found|No usable listening interface|"
     "No interface found in the same subnet|Call to bind failed|Socket creation failed|Unable to "
     "find (?:address|interface) for"},
    {MatchKind::cannot_connect,
     "[Cc]onnect to \\S+ (?:failed|returned)|WARN Call to connect failed|"
     "WARN (?:\\w+: )?(?:Call to )?[Cc]onnect returned|exceeded (?:retries|timeouts) \\(|"
     "socketPollConnect:? (?:poll|to)|connectFullMesh failed|socketFinalizeAccept: wrong magic"},
    {MatchKind::no_rendezvous,
     "client socket has timed out after|client socket has failed to connect to any|"
     "server socket has failed to listen on any|Error: Address already in use|"
     "RendezvousConnectionError|connect\\(\\) timed out"},
    {MatchKind::zero_parameters, "has inconsistent 0 params"},
    {MatchKind::collectives_differ,
     "Detected mismatch between collectives|Socket : (?:peer \\S+ )?message truncated|"
     "collective mismatch error|DDP expects same model across all ranks|"
     "appears not to match (?:sizes|strides) of the same param|op\\.preamble\\.length <= "
     "op\\.nbytes|"
     "Collective (?:type|sizes?|dtype) mismatch|disagreement between rank0 and rank|"
     "Communicator ranks have different \\w+ operation counts"},
    {MatchKind::nccl_versions_differ, "Mismatched NCCL version detected"},
    {MatchKind::nccl_lacks_symbol, "undefined symbol: p?nccl"},
    {MatchKind::nccl_lacks_kernel,
     "Cuda failure (?:\\d+ )?'(?:no kernel image|invalid device function|named symbol not found|"
     "the provided PTX)"},
    {MatchKind::nccl_too_new,
     "Cuda failure (?:35 )?'CUDA driver version is insufficient|"
     "CUDA Driver version found is \\d+\\. Minimum"},
    {MatchKind::wrong_message_size, "Message truncated : received"},
    {MatchKind::never_came,
     "waiting for clients\\. \\d+/\\d+ clients joined|Timed out initializing process group|"
     "wait timeout after \\d+ms|Error: Socket Timeout|Timed out waiting \\d+ms for (?:recv|send)|"
     "other ranks that didn't finish|RendezvousTimeoutError|Not all ranks joining "
     "collective|considered dead \\(unreachable"},
    {MatchKind::peer_gone,
     "Connection closed by (?:remote )?peer|remote process exited|ncclRemoteError|"
     "Connection reset by peer|Did the remote server shutdown or crash|failed to recv, got 0 "
     "bytes"},
    {MatchKind::system_error, "unhandled system error|ncclSystemError"},
    {MatchKind::cuda_error, "unhandled cuda error|WARN Cuda failure|ncclUnhandledCudaError"},
    {MatchKind::usage_error, "[,:'] ?invalid usage|ncclInvalidUsage"},
    {MatchKind::internal_error,
     "ncclInternalError|NCCL (?:error|failure):? (?:in: )?(?:\\S+ )?'?internal error"},
    {MatchKind::bus_error, "Bus error|SIGBUS"},
});

// Healthy jobs print the same words as they retry or shut down, and so does advice.
bool is_only_informative(const Cursor& cursor, MatchKind kind) {
  static const Pattern of_a_job("(?i)nccl|gloo|c10d|TCPStore|torch|RuntimeError");
  static const Pattern advice(
      R"((?i)\b(?:if you|in case|to avoid|may (?:cause|lead|result))\b.*out of memory)");
  const std::string_view text = cursor.text();
  if (contains(text, "NCCL INFO") || contains(text, "%s") || contains(text, ", retrying"))
    return true;
  if (kind == MatchKind::peer_gone || kind == MatchKind::cannot_connect)
    return !of_a_job.find(text) && !contains(text, "socket") && !contains(text, "remote p");
  return kind == MatchKind::gpu_memory_full && advice.find(text) && !contains(text, "Error");
}

bool read_job_failure(Cursor& cursor, Notes& notes) {
  static const Patterns kinds(wordings, &Wording::expression);
  const auto matches = kinds.matching(cursor.text());
  if (matches.empty()) return false;
  const MatchKind kind = wordings.at(matches.front()).kind;
  if (is_only_informative(cursor, kind)) return false;
  notes.job.sign(kind, cursor.line());
  notes.test_failed(Symptom::error, cursor.line());
  return true;
}

}  // namespace

Format job_failures() {
  // A piece of each wording, since whole ones would slow the search of every line.
  return {
      "job log",
      "Duplicate GPU|Multiple Ranks are|Failed to CUDA |cudaHostAlloc|cudaMallocHost|kill event|"
      "Out Of Memory|killed due to |DefaultCPUAllocator|OOMKilled|Failed to malloc|ut of memory|"
      "OutOfMemory|cudaErrorMemoryAllocation|_OUT_OF_MEMORY|_ALLOC_FAILED|No available memory|"
      "less than desired GPU|Not enough memory|interface found|Call to bind|Socket creation|Unable "
      "to find |"
      "onnect to |onnect failed|onnect returned|exceeded retries|exceeded timeouts|PollConnect|"
      "connectFullMesh|wrong magic|socket has |already in use|Rendezvous|connect\\(\\) timed|"
      " mismatch|essage truncated|DDP expects|appears not to match|op\\.preamble|disagreement "
      "between|"
      "operation counts|Mismatched NCCL|undefined symbol|Cuda failure|Driver version found|"
      "wait timeout after|Socket Timeout|Timed out waiting|other ranks that|clients joined|Timed "
      "out initializing|Not all ranks|considered dead|Connection closed by|"
      "remote process exited|Connection reset by|remote server shutdown|failed to recv|"
      "unhandled system|unhandled cuda|invalid usage|internal "
      "error|ncclRemoteError|ncclSystemError|"
      "ncclUnhandled|ncclInvalidUsage|ncclInternalError|Bus error|SIGBUS",
      read_job_failure};
}

}  // namespace p2pdoctor::parse
