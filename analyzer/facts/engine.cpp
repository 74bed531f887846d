#include "facts/engine.h"

#include "facts/facts_builder.h"
#include "track/engine/trackers.h"

namespace rdmascope {

struct Engine::Parts {
  explicit Parts(const EngineOptions& options)
      : trackers{options.fabric, options.check_crcs, options.keep_notes ? &notes : nullptr},
        facts_options{options.facts},
        most_sound_streams{options.most_sound_streams},
        builder{options.facts, most_sound_streams} {
    trackers.output().connections = options.connections;
  }

  Facts conclude(FactsBuilder folded, Facts sums, CaptureInfo capture) const {
    Facts facts = std::move(folded).finish(std::move(sums));
    facts.capture = std::move(capture);
    for (const auto& consumer : consumers) consumer->conclude(facts);
    return facts;
  }

  FrameLog notes;
  Trackers trackers;
  FactsOptions facts_options;
  std::uint32_t most_sound_streams;
  FactsBuilder builder;
  std::vector<std::unique_ptr<Consumer>> consumers;
};

Engine::Engine(const EngineOptions& options) : parts_{std::make_unique<Parts>(options)} {
  subscribe(parts_->builder);
  for (const MakeConsumer make : options.consumers) {
    Consumer& consumer = *parts_->consumers.emplace_back(make());
    if (options.keep_notes) consumer.keep_notes();
    subscribe(consumer);
    subscribe_to_messages(consumer);
  }
}
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

void Engine::subscribe(EventSink& sink) { parts_->trackers.output().sinks.push_back(&sink); }
void Engine::subscribe_to_messages(MessageSink& sink) {
  parts_->trackers.output().messages.subscribe(sink);
}
void Engine::set_interfaces(const std::vector<CaptureInterface>& interfaces) {
  parts_->trackers.link().pauses.set_interfaces(interfaces);
}

Observation Engine::feed(const Packet& packet) { return parts_->trackers.feed(packet); }
void Engine::feed(std::span<const Packet> packets, const FlowHint* hints, Observation* seen) {
  parts_->trackers.feed(packets, hints, seen);
}
void Engine::feed(BatchPlans batches, Observation* seen, Workers& workers) {
  parts_->trackers.feed(batches, seen, workers);
}
void Engine::advance_to(Nanos now) { parts_->trackers.advance_to(now); }

Facts Engine::facts_so_far(CaptureInfo capture) {
  Trackers& trackers = parts_->trackers;
  trackers.report_progress();
  FactsBuilder draft = parts_->builder;
  trackers.describe_open(draft);
  return parts_->conclude(std::move(draft), trackers.describe(), std::move(capture));
}

void Engine::start_window() {
  parts_->trackers.report_progress();
  parts_->trackers.start_window();
  parts_->builder = FactsBuilder{parts_->facts_options, parts_->most_sound_streams};
  for (const auto& consumer : parts_->consumers) consumer->start_window();
}

Facts Engine::finish(CaptureInfo capture) {
  Trackers& trackers = parts_->trackers;
  trackers.finish();
  Facts sums = trackers.describe_and_free_shards();
  return parts_->conclude(std::move(parts_->builder), std::move(sums), std::move(capture));
}

std::uint64_t Engine::link_speed(std::uint16_t interface) const {
  return parts_->trackers.link().pauses.stated_speed(interface).bits_per_second;
}
const FrameLog& Engine::notes() const { return parts_->notes; }
const IwarpTracker& Engine::iwarp() const { return parts_->trackers.iwarp(); }
const SubnetTracker& Engine::subnet() const { return parts_->trackers.subnet(); }
std::span<const std::unique_ptr<Consumer>> Engine::consumers() const { return parts_->consumers; }

}  // namespace rdmascope
