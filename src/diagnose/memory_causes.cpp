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

bool uses_far_memory_of(const Troubles& troubles, const Check& check, int socket) {
  const results::RunMetrics& run = troubles.hardware();
  if (!is_far(check)) return false;
  if (check.part.kind == Part::memory)
    return check::socket_of(run.facts, NumaId{check.part.number}) != socket;
  return std::ranges::any_of(check.part.gpus, [&](GpuPosition gpu) {
    return check::socket_of(run.facts, run.facts.gpus[gpu].far_numa) == socket;
  });
}

/// Slow memory holds back all GPUs of its socket alike.
bool does_neighbour_get_more(const Troubles& troubles, const Check& check, const GpuList& neighbours) {
  if (check.quantity != Quantity::rate || key_of(check).scope != Scope::solo ||
      spec_of(key_of(check).test).repeatability == Repeatability::host_dependent || is_near_copy(check))
    return false;
  return std::ranges::any_of(neighbours, [&](GpuPosition gpu) {
    const Check* other = own_row(troubles, gpu, key_of(check));
    return other != nullptr && other->value > 1.12 * check.value && share_of(other) > 1.12 * share_of(&check);
  });
}

/// Those of the GPUs that gave no copy rate, so that nothing shows their memory to be fast enough.
GpuList unmeasured_among(const Troubles& troubles, const GpuList& gpus) {
  GpuList unmeasured;
  std::ranges::copy_if(gpus, std::back_inserter(unmeasured), [&](GpuPosition gpu) {
    return std::isnan(share_of(own_row(troubles, gpu, {.direction = Direction::h2d})));
  });
  return unmeasured;
}

/// A GPU whose copies are normal can still run into slow memory in duplex, or wait for it longer.
bool is_held_by_memory(const Troubles& troubles, const Check& check, int socket) {
  const results::RunMetrics& run = troubles.hardware();
  if (check.quantity != Quantity::rate) return check.quantity == Quantity::near_over_far;
  const TestSpec& spec = spec_of(key_of(check).test);
  if (is_far(check) || spec.repeatability == Repeatability::steady) return false;
  if (spec.repeatability == Repeatability::host_dependent) return true;
  // Memory that gave all of the socket's GPUs more together did not hold this one back.
  double together = 0;
  for (const GpuPosition gpu : check::gpus_of_socket(run.facts, socket))
    together += run.gpus[gpu].readings[metric_id({TestKind::duplex, Scope::node})].value;
  return !(together > 1.15 * check.value);
}

void report_slow_memory(Troubles& troubles, Rows rows, int socket, const GpuList& gpus,
                        const GpuList& starved) {
  const auto lead_among = [&](const RowTest& wanted) {
    Rows candidates;
    std::ranges::copy_if(rows, std::back_inserter(candidates),
                         [&](const Check* check) { return wanted(*check); });
    put_worst_first(candidates);
    if (!candidates.empty()) rows.insert(rows.begin(), candidates.front());
    return !candidates.empty();
  };
  put_worst_first(rows);
  const GpuList unmeasured = unmeasured_among(troubles, gpus);
  if (!starved.empty() && lead_among(is_near_copy)) {
    GpuList affected;
    std::ranges::set_union(starved, unmeasured, std::back_inserter(affected));
    add_experiments(troubles, rows.front()->part.gpus.front(),
                    troubles.report(FindingCode::host_slow, rows, affected));
    return;
  }
  if (gpus.size() > 1 && lead_among([&](const Check& check) { return is_total(check) && !is_far(check); })) {
    Finding& finding = troubles.report(FindingCode::socket_slow, rows, gpus);
    if (has_slow_memory(troubles.table(), socket))
      finding.seen += fmt::format(". The memory of socket {} is slow for its own cores too", socket);
    return;
  }
  // Without one of its GPUs a socket has no total, so its own cores are the only witness.
  lead_among([](const Check& check) { return check.part.kind == Part::memory; });
  const bool lacks_total = gpus.size() > 1 && !unmeasured.empty();
  troubles.report(lacks_total ? FindingCode::socket_slow : general_code(*rows.front()), rows, gpus)
      .suspected = "missing or slow DIMMs, or other work on the node";
}

}  // namespace

void find_slow_memory(Troubles& troubles, int socket) {
  const results::RunMetrics& run = troubles.hardware();
  const GpuList gpus = check::gpus_of_socket(run.facts, socket);
  GpuList starved;
  GpuList normal_alone;
  for (const GpuPosition gpu : gpus) {
    if (open_near_copies(troubles, gpu).empty()) {
      normal_alone.push_back(gpu);
    } else if (conclude_experiments(troubles, gpu).bottleneck == Bottleneck::memory) {
      starved.push_back(gpu);
    }
  }
  if (starved.empty() && !has_slow_memory(troubles.table(), socket)) return;

  Rows rows = troubles.take([&](const Check& check) {
    if (check.part.kind == Part::memory && check::socket_of(run.facts, NumaId{check.part.number}) == socket)
      return true;
    if (check.quantity == Quantity::rate && uses_far_memory_of(troubles, check, socket)) return true;
    if (is_total(check)) return overlaps(check, gpus) && !is_far(check);
    if (!check::is_measured(check.quantity) || !crosses_link(check)) return false;
    if (check.quantity == Quantity::overlap_gain || does_neighbour_get_more(troubles, check, gpus))
      return false;
    if (overlaps(check, starved)) return !is_far(check) || check.quantity == Quantity::near_over_far;
    return overlaps(check, normal_alone) && check.quantity != Quantity::steadiness &&
           is_held_by_memory(troubles, check, socket);
  });
  if (rows.empty()) return;
  report_slow_memory(troubles, std::move(rows), socket, gpus, starved);
}

}  // namespace linksurvey::diagnose
