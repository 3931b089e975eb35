#include "pipeline_flow.hpp"

#include <algorithm>
#include <cmath>

#include "kernels.hpp"

namespace linksurvey::cuda {
namespace {

constexpr std::size_t staged_slots = 8;
constexpr std::size_t passes_in_flight = 2;

/// Makes the later work of the other streams wait for what the first stream has queued so far.
void fork_streams(std::span<const Stream> streams, const Event& barrier) {
  record(barrier, streams[0].get());
  for (const Stream& stream : streams.subspan(1)) wait_for(stream.get(), barrier);
}

/// Makes the later work of the first stream wait for what the other streams have queued so far.
void join_streams(std::span<const Stream> streams, const Event& barrier) {
  for (const Stream& stream : streams.subspan(1)) {
    record(barrier, stream.get());
    wait_for(streams[0].get(), barrier);
  }
}

std::size_t streams_used(Variant variant) {
  constexpr std::size_t stages = 3;  // Upload, kernel and download
  if (variant == Variant::serial) return 1;
  if (variant == Variant::staged) return stages;
  return pipeline_streams;  // The variant `streams` gives its chunks to all of them in turn.
}

/// Describes one direction of a TransfersFlow, in which each chunk is one copy.
CopyFlow::Spec transfer_spec(Direction direction, const measure::Round& round, const measure::Load& load,
                             const Stream& stream) {
  return {direction, Mover::copy_engine, load.size_bytes / load.chunks, round.buffer_bytes, stream.get()};
}

/// Runs the pipeline's kernel once, waits for it, and returns the seconds that it took.
double time_kernel(std::byte* data, std::size_t bytes, std::uint32_t steps, cudaStream_t stream) {
  const Event start = make_timing_event();
  const Event end = make_timing_event();
  record(start, stream);
  check_cuda(launch_work(data, bytes, work_step, steps, stream), "calibrating the kernel");
  record(end, stream);
  synchronise(stream);
  return seconds_between(start, end);
}

/// Times the kernel and corrects `trial.steps`, until the time is within 1.5% of the target or eight tries
/// have been made. For example, if 200 steps take 5 ms and the target is 10 ms, it tries 400 next. Returns
/// the last try, even if that missed the target.
KernelCalibration adjust_steps(KernelCalibration trial, std::byte* data, cudaStream_t stream) {
  constexpr int max_tries = 8;
  constexpr double tolerance = 0.015;
  constexpr double max_steps = 1e7;
  for (int tries = 1;; ++tries) {
    trial.seconds = time_kernel(data, trial.bytes, trial.steps, stream);
    const double wanted_over_found = trial.target_seconds / trial.seconds;
    if (std::abs(wanted_over_found - 1) <= tolerance || tries == max_tries) return trial;
    trial.steps =
        static_cast<std::uint32_t>(std::clamp(std::round(trial.steps * wanted_over_found), 1.0, max_steps));
  }
}

}  // namespace

KernelCalibration calibrate_kernel(const KernelCalibration& earlier, const measure::Load& load,
                                   Buffer& device, cudaStream_t stream) {
  if (earlier.bytes == load.size_bytes && earlier.target_seconds == load.kernel_seconds) return earlier;
  constexpr std::uint32_t first_guess = 200;
  // First calibrate on an eighth of the data, for an eighth of the time, which needs the same number of
  // steps. Those tries are quick, and come so close that one try on all of the data is usually enough.
  constexpr int parts = 8;
  std::byte* data = device.destination(load.size_bytes).for_kernels;
  const std::uint32_t guess = earlier.steps > 0 ? earlier.steps : first_guess;
  const KernelCalibration rough =
      adjust_steps({load.size_bytes / parts, load.kernel_seconds / parts, guess}, data, stream);
  return adjust_steps({load.size_bytes, load.kernel_seconds, rough.steps}, data, stream);
}

PipelineFlow::PipelineFlow(Buffer& host, Buffer& device, const measure::Round& round,
                           const measure::Load& load, std::uint32_t kernel_steps,
                           std::span<const Stream> streams)
    : variant_(round.variant),
      chunks_(load.chunks),
      chunk_bytes_(load.size_bytes / load.chunks),
      kernel_steps_(kernel_steps),
      streams_(streams.first(streams_used(round.variant))),
      host_(host),
      input_(host.prepare_source(round.buffer_bytes)),
      output_(host.destination(round.buffer_bytes)),
      on_device_(device.destination(load.size_bytes).for_kernels),
      rotation_(round.buffer_bytes, load.size_bytes),
      slots_(round.variant == Variant::staged ? staged_slots : 0) {}

Flow::Shape PipelineFlow::shape() const {
  return {{Direction::none}, chunks_ * chunk_bytes_, passes_in_flight, streams_[0].get()};
}

void PipelineFlow::enqueue_unit() {
  fork_streams(streams_, barrier_);
  if (variant_ == Variant::staged) {
    enqueue_staged(rotation_.next_offset());
  } else {
    enqueue_round_robin(rotation_.next_offset());
  }
  join_streams(streams_, barrier_);
}

void PipelineFlow::enqueue_kernel(std::byte* chunk, cudaStream_t stream) const {
  check_cuda(launch_work(chunk, chunk_bytes_, work_step, kernel_steps_, stream), "launching the kernel");
}

void PipelineFlow::enqueue_round_robin(std::size_t offset) {
  for (std::size_t index = 0; index < chunks_; ++index, offset += chunk_bytes_) {
    cudaStream_t stream = streams_[index % streams_.size()].get();
    std::byte* chunk = on_device_ + index * chunk_bytes_;
    copy_async(chunk, input_.region.for_copies + offset, chunk_bytes_, stream);
    enqueue_kernel(chunk, stream);
    copy_async(output_.for_copies + offset, chunk, chunk_bytes_, stream);
  }
}

void PipelineFlow::enqueue_staged(std::size_t offset) {
  cudaStream_t upload = streams_[0].get();
  cudaStream_t compute = streams_[1].get();
  cudaStream_t download = streams_[2].get();
  for (std::size_t index = 0; index < chunks_; ++index, offset += chunk_bytes_) {
    const SlotEvents& slot = slots_[index % slots_.size()];
    std::byte* chunk = on_device_ + index % slots_.size() * chunk_bytes_;
    // A slot that is used again must first have had its last chunk downloaded.
    if (index >= slots_.size()) wait_for(upload, slot.downloaded);
    copy_async(chunk, input_.region.for_copies + offset, chunk_bytes_, upload);
    record(slot.uploaded, upload);
    wait_for(compute, slot.uploaded);
    enqueue_kernel(chunk, compute);
    record(slot.computed, compute);
    wait_for(download, slot.computed);
    copy_async(output_.for_copies + offset, chunk, chunk_bytes_, download);
    record(slot.downloaded, download);
  }
}

void PipelineFlow::verify() {
  // The output must be the input, with the kernel's steps applied to every word.
  host_.verify(rotation_.touched_bytes(), {input_.pattern.first_index, work_step.repeated(kernel_steps_)},
               "upload, kernel and download");
}

TransfersFlow::TransfersFlow(Buffer& host, Buffer& device, const measure::Round& round,
                             const measure::Load& load, std::span<const Stream> streams)
    : streams_(streams.first(2)),
      upload_(host, device, transfer_spec(Direction::h2d, round, load, streams[0])),
      download_(device, host, transfer_spec(Direction::d2h, round, load, streams[1])),
      units_per_pass_(std::max<std::size_t>(1, load.size_bytes / upload_.shape().unit_bytes)) {}

Flow::Shape TransfersFlow::shape() const {
  return {
      {Direction::none}, units_per_pass_ * upload_.shape().unit_bytes, passes_in_flight, streams_[0].get()};
}

void TransfersFlow::enqueue_unit() {
  fork_streams(streams_, barrier_);
  for (std::size_t unit = 0; unit < units_per_pass_; ++unit) {
    upload_.enqueue_unit();
    download_.enqueue_unit();
  }
  join_streams(streams_, barrier_);
}

void TransfersFlow::verify() {
  upload_.verify();
  download_.verify();
}

}  // namespace linksurvey::cuda
