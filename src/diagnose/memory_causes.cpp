// A socket whose memory is slow.

#include <fmt/format.h>

#include <algorithm>

#include "experiments.hpp"
#include "rate_causes.hpp"

namespace linksurvey::diagnose {
namespace {

using check::Check;
using check::Part;
using check::Quantity;

/// Whether the check is on a GPU's far memory, and that memory belongs to this socket.
bool uses_far_memory_of(const Troubles& troubles, const Check& check, int socket) {
  const results::RunMetrics& run = troubles.hardware();
  if (!is_far(check)) return false;
  return std::ranges::any_of(check.part.gpus, [&](GpuPosition gpu) {
    return check::socket_of(run.facts, run.facts.gpus[gpu].far_numa) == socket;
  });
}

/// Whether one of `gpus` is over 12% faster in the check's test, both in GB/s and as a share of its healthy
/// rate. Slow memory limits all GPUs of its socket alike, so it is then not the cause. Only rates alone are
/// compared. It is false for a near copy, on which the experiments decide, and for a rate that depends on the
/// host, which varies too much.
bool is_any_gpu_clearly_faster(const Troubles& troubles, const Check& check, const GpuList& gpus) {
  const bool is_rate_alone = check.quantity == Quantity::rate && key_of(check).scope == Scope::solo;
  if (!is_rate_alone || depends_on_host(check) || is_near_copy(check)) return false;
  constexpr double clearly_more = 1.12;
  return std::ranges::any_of(gpus, [&](GpuPosition gpu) {
    const Check* other = gpu_rate_check(troubles, gpu, key_of(check));
    if (other == nullptr) return false;
    return other->value > clearly_more * check.value &&
           share_of_normal(other) > clearly_more * share_of_normal(&check);
  });
}

/// Returns those of the GPUs whose upload alone from near memory has no rate, or no healthy rate to compare
/// with. Nothing shows that their memory is fast enough.
GpuList unmeasured_among(const Troubles& troubles, const GpuList& gpus) {
  GpuList unmeasured;
  std::ranges::copy_if(gpus, std::back_inserter(unmeasured), [&](GpuPosition gpu) {
    return std::isnan(share_of_normal(gpu_rate_check(troubles, gpu, {.direction = Direction::h2d})));
  });
  return unmeasured;
}

/// Whether the socket's slow memory explains a check of a GPU whose one-way copies are normal. It can still
/// lower the GPU's duplex rate, which needs twice the bandwidth, and any rate that depends on the host, such
/// as latency.
bool does_memory_explain_despite_normal_copies(const Troubles& troubles, const Check& check, int socket) {
  // Of the ratios, slow near memory explains only that far memory is faster.
  if (check.quantity != Quantity::rate) return check.quantity == Quantity::near_over_far;
  // Far rates use other memory, and steady tests need no more from memory than the normal copies got.
  if (is_far(check) || spec_of(key_of(check).test).repeatability == Repeatability::steady) return false;
  if (depends_on_host(check)) return true;

  // What is left is a test in both directions, such as duplex. Memory did not limit it if all of the socket's
  // GPUs together got clearly more in duplex.
  constexpr double clearly_more = 1.15;
  const results::RunMetrics& run = troubles.hardware();
  double together = 0;
  for (const GpuPosition gpu : check::gpus_of_socket(run.facts, socket))
    together += run.gpus[gpu].readings[metric_id({TestKind::duplex, Scope::node})].value;
  const bool gave_more_together = together > clearly_more * check.value;
  return !gave_more_together;
}

bool has_any(const Rows& rows, const RowTest& wanted) {
  return std::ranges::any_of(rows, [&](const Check* check) { return wanted(*check); });
}

/// Puts the worst row for which `wanted` is true in front, so that the message quotes it. That row is then in
/// the list twice, which does no harm. Without such a row, nothing changes.
void lead_with(Rows& rows, const RowTest& wanted) {
  Rows candidates;
  for (const Check* check : rows) {
    if (wanted(*check)) candidates.push_back(check);
  }
  if (candidates.empty()) return;
  put_worst_first(candidates);
  rows.insert(rows.begin(), candidates.front());
}

/// A socket's GPUs, by what their copies alone say about its memory.
struct SocketGpus {
  int socket = 0;
  GpuList all;
  GpuList limited_by_memory;  ///< They have an unexplained slow copy, and the experiments blame memory
  GpuList normal_alone;       ///< Their copies alone from near memory pass, or another finding explains them
};

/// Sorts the socket's GPUs by their copies alone. A GPU that is slow for another reason than memory is only
/// in `all`.
SocketGpus classify_gpus(const Troubles& troubles, int socket) {
  SocketGpus gpus{socket, check::gpus_of_socket(troubles.hardware().facts, socket)};
  for (const GpuPosition gpu : gpus.all) {
    if (unexplained_near_copies(troubles, gpu).empty()) {
      gpus.normal_alone.push_back(gpu);
    } else if (conclude_experiments(troubles, gpu).bottleneck == Bottleneck::memory) {
      gpus.limited_by_memory.push_back(gpu);
    }
  }
  return gpus;
}

/// Whether slow memory on this socket would account for the check.
bool does_slow_memory_explain(const Troubles& troubles, const Check& check, const SocketGpus& gpus) {
  const NodeResult& node = troubles.hardware().facts;
  // A host-memory check is listed under the NUMA node whose memory was tested, from near or from far.
  if (check.part.kind == Part::memory)
    return check::socket_of(node, NumaId{check.part.number}) == gpus.socket;
  if (check.quantity == Quantity::rate && uses_far_memory_of(troubles, check, gpus.socket)) return true;
  if (is_total(check)) return is_about_any_of(check, gpus.all) && !is_far(check);

  // Of the other checks, memory can explain only one GPU's rates and ratios over its host link.
  if (!check::is_measured(check.quantity) || !crosses_link(check)) return false;
  if (check.quantity == Quantity::overlap_gain) return false;  // `find_no_overlap` reports it.
  if (is_any_gpu_clearly_faster(troubles, check, gpus.all)) return false;
  // Memory explains all near checks of a GPU whose copies it limits. `near_over_far` is one of them, though
  // it is listed under a far metric.
  if (is_about_any_of(check, gpus.limited_by_memory))
    return !is_far(check) || check.quantity == Quantity::near_over_far;
  // If a GPU's copies are normal alone, memory explains only some of its checks, and never unsteadiness.
  if (check.quantity == Quantity::steadiness) return false;
  return is_about_any_of(check, gpus.normal_alone) &&
         does_memory_explain_despite_normal_copies(troubles, check, gpus.socket);
}

/// Makes one finding of `rows`, which slow memory explains. The strongest evidence decides its code and the
/// row that it quotes:
/// - A GPU that is slow even alone gives `host-slow`.
/// - Otherwise a low total of the socket's GPUs gives `socket-slow`.
/// - Otherwise it quotes the test of host memory itself.
void report_slow_memory(Troubles& troubles, Rows rows, const SocketGpus& gpus) {
  put_worst_first(rows);
  const GpuList unmeasured = unmeasured_among(troubles, gpus.all);
  if (!gpus.limited_by_memory.empty() && has_any(rows, is_near_copy)) {
    lead_with(rows, is_near_copy);
    // GPUs without a usable upload rate are named too, because nothing shows that they escape the fault.
    GpuList affected;
    std::ranges::set_union(gpus.limited_by_memory, unmeasured, std::back_inserter(affected));
    Finding& finding = troubles.report(FindingCode::host_slow, rows, affected);
    add_experiments(troubles, rows.front()->part.gpus.front(), finding);
    return;
  }
  const auto is_near_total = [](const Check& check) { return is_total(check) && !is_far(check); };
  if (gpus.all.size() > 1 && has_any(rows, is_near_total)) {
    lead_with(rows, is_near_total);
    Finding& finding = troubles.report(FindingCode::socket_slow, rows, gpus.all);
    if (has_slow_memory(troubles.table(), gpus.socket))
      finding.seen += fmt::format(". The memory of socket {} is slow for its own cores too", gpus.socket);
    return;
  }
  // Only the test of host memory is left as evidence, so quote it if it is among the rows.
  lead_with(rows, [](const Check& check) { return check.part.kind == Part::memory; });
  // The code is normally `outlier` or `below-criteria`. But if one of several GPUs has no usable upload rate,
  // their total may be low with no check to show it, so the code is `socket-slow`.
  const bool cannot_judge_total = gpus.all.size() > 1 && !unmeasured.empty();
  const FindingCode code =
      cannot_judge_total ? FindingCode::socket_slow : outlier_or_below_criteria(*rows.front());
  troubles.report(code, rows, gpus.all).suspected = troubles.advice_text(slow_or_busy_memory);
}

}  // namespace

void find_slow_memory(Troubles& troubles, int socket) {
  const SocketGpus gpus = classify_gpus(troubles, socket);
  if (gpus.limited_by_memory.empty() && !has_slow_memory(troubles.table(), socket)) return;
  Rows rows =
      troubles.take([&](const Check& check) { return does_slow_memory_explain(troubles, check, gpus); });
  if (!rows.empty()) report_slow_memory(troubles, std::move(rows), gpus);
}

}  // namespace linksurvey::diagnose
