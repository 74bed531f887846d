#include "run/batch.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "run/chart_recording.h"
#include "run/diagnose.h"
#include "run/side_by_side.h"

namespace rdmascope {
namespace {

/// Adds up the progress of jobs that run side by side.
class BatchProgress {
 public:
  BatchProgress(const BatchOptions& batch, std::size_t jobs) : tell_{batch.progress}, jobs_(jobs) {}

  void update(std::size_t index, std::optional<std::uint64_t> frames, std::optional<double> share) {
    if (!tell_) return;
    const std::scoped_lock lock{mutex_};
    Done& job = jobs_[index];
    const Done now{frames.value_or(job.frames), share.value_or(0)};
    all_ = {all_.frames + now.frames - job.frames, all_.share + now.share - job.share};
    job = now;
    const bool known = share || jobs_.size() > 1;
    tell_(all_.frames,
          known ? std::optional{all_.share / static_cast<double>(jobs_.size())} : std::nullopt);
  }

 private:
  struct Done {
    std::uint64_t frames = 0;
    double share = 0;
  };

  std::function<void(std::uint64_t, std::optional<double>)> tell_;
  std::mutex mutex_;
  std::vector<Done> jobs_;
  Done all_;
};

/// `page_sharers` is the number of captures on the HTML page, or 0 if there is none.
CaptureReport analyze_job(const CaptureJob& job, const RunOptions& options, RunHooks hooks,
                          std::size_t page_sharers, const evidence::Evidence* given) {
  std::optional<ChartRecording> charts;
  if (page_sharers != 0) charts.emplace(page_sharers).attach_to(hooks);
  Facts facts = gather_facts(*job.open(), options, hooks);
  if (charts) charts->take_in(facts);
  CaptureReport report = diagnose(job.path, std::move(facts), options.policy, given);
  if (charts) charts->add_to(report);
  return report;
}

/// Leaves what the gates and the short text on several captures read.
void drop_details(CaptureReport& report) {
  report.overview = std::vector<std::string>{};
  report.checklist = std::vector<Check>{};
  report.tables = std::vector<Table>{};
  report.streamed_details.clear();
  Json kept = Json::object();
  if (const auto count = report.details.find("streams_not_listed"); count != report.details.end())
    kept[count.key()] = *count;
  report.details = std::move(kept);
}

CaptureReport failed_entry(const std::string& path, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    return {.path = path, .error = error.what()};
  } catch (const std::bad_alloc&) {
    return {.path = path,
            .error =
                path +
                ": out of memory; use fewer --jobs, or read less with --filter, --from or --until"};
  } catch (const std::exception& error) {
    return {.path = path, .error = path + ": " + error.what()};
  }
}

}  // namespace

Report analyze_batch(const std::vector<CaptureJob>& jobs, RunOptions options,
                     const BatchOptions& batch) {
  const std::size_t threads = std::min<std::size_t>(batch.threads, jobs.size());
  options.threads = batch.threads / std::max<std::size_t>(threads, 1);
  const std::size_t sharers = batch.timelines ? jobs.size() : 0;
  Report report;
  report.captures.resize(jobs.size());
  BatchProgress progress{batch, jobs.size()};
  const auto failures = side_by_side(jobs.size(), threads, [&](std::size_t index) {
    const auto tell = [&](std::uint64_t frames, std::optional<double> share) {
      progress.update(index, frames, share);
    };
    report.captures[index] =
        analyze_job(jobs[index], options, {.progress = tell}, sharers, batch.evidence);
    if (batch.summary_only && jobs.size() > 1) drop_details(report.captures[index]);
    progress.update(index, std::nullopt, 1);
  });
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (failures[index]) report.captures[index] = failed_entry(jobs[index].path, failures[index]);
  }
  return report;
}

}  // namespace rdmascope
