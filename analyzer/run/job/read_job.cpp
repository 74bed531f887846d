#include "run/job/read_job.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "analysis/job/recorder.h"
#include "run/job/merged_source.h"
#include "run/job/survey.h"

namespace rdmascope {
namespace {

/// What was in flight when its own captures ended has not waited until the last capture's end.
void forget_unwatched_backlogs(Facts& facts, const std::vector<job::View>& views) {
  absl::flat_hash_map<HostPair, Nanos> watched_until;
  for (const job::View& view : views) {
    for (const HostPair& pair : view.pairs)
      watched_until[pair] = std::max(watched_until[pair], view.end);
  }
  std::erase_if(facts.transport.backlogs, [&](const auto& entry) {
    const Backlog& backlog = entry.second;
    const Stream& stream = facts.streams[backlog.stream];
    const Nanos since = std::max(backlog.demands.first.time, backlog.last_progress);
    const Nanos until = watched_until[HostPair{std::minmax(stream.src, stream.dst)}];
    return !backlog.recovering && until - since < (facts.census.span.last.time - since) / 2;
  });
}

/// The merging's memory is free again before the job is rebuilt.
Facts track_merged(const std::vector<PathInput>& inputs, const RunOptions& options, RunHooks hooks,
                   JobSurvey& survey, std::ostream* copy, job::Recorder& recorder) {
  EngineOptions engine_options = options.engine_options();
  std::erase(engine_options.consumers, &make_job_recorder);
  Engine engine{engine_options};
  engine.subscribe(recorder);
  engine.subscribe_to_messages(recorder);
  MergedSource source{inputs, options.decode, survey, copy};
  hooks.amend = [&](std::span<Packet> packets) { source.keep_routes(packets); };
  return run_engine(source, engine, options, hooks);
}

}  // namespace

Facts read_job(const std::vector<PathInput>& inputs, const RunOptions& options,
               const RunHooks& hooks, const JobReading& reading) {
  JobSurvey survey = survey_job(inputs, options, hooks);
  job::Recorder recorder;
  Facts facts = track_merged(inputs, options, hooks, survey, reading.merged, recorder);
  forget_unwatched_backlogs(facts, survey.views);
  for (job::View& view : survey.views) add_time(view.end, reading.silent_for);
  recorder.conclude(facts, std::move(survey.views));
  return facts;
}

}  // namespace rdmascope
