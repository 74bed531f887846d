// Analyses a capture on one thread, and prints the share of the time that each stage took: loading
// bytes, decoding and the shards, which spread over more threads; then cutting frames, and all else
// that keeps file order, the rules and the report among it.
#include <fmt/format.h>

#include <chrono>
#include <vector>

#include "run/decoded_packets.h"
#include "run/diagnose.h"
#include "run/pipeline.h"

namespace rdmascope::test {
namespace {

template <typename Work>
void add_seconds(double& total, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  total += std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

struct Stages final : Workers {
  double loading = 0;
  double cutting = 0;
  double decoding = 0;
  double shards = 0;

  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) override {
    for (std::size_t index = 0; index < count; ++index) add_seconds(shards, [&] { task(index); });
  }

  void analyse(const std::string& path) {
    const RunOptions options;
    const auto source = open_capture(path);
    Engine engine{options.engine_options()};
    std::vector<FrameBatch> raw(batches_at_once);
    std::vector<DecodedPackets> decoded(batches_at_once);
    std::vector<const BatchPlan*> plans;
    for (bool more = true; more; plans.clear()) {
      for (std::size_t i = 0; i < batches_at_once; ++i) {
        if (const auto reserved = source->reserve())
          add_seconds(loading, [&] { source->load(raw[i], *reserved); });
        add_seconds(cutting, [&] { more = source->next(raw[i]); });
        if (!more) break;
        add_seconds(decoding, [&] { decoded[i].fill(raw[i].frames, options.decode); });
        plans.push_back(&decoded[i].plan());
      }
      engine.feed(plans, nullptr, *this);
    }
    diagnose(path, engine.finish(source->info()), options.policy);
  }
};

}  // namespace
}  // namespace rdmascope::test

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: bench_stages FILE\n");
    return 2;
  }
  rdmascope::test::Stages stages;
  double all = 0;
  rdmascope::test::add_seconds(all, [&] { stages.analyse(argv[1]); });
  const double rest = all - stages.loading - stages.decoding - stages.shards - stages.cutting;
  for (const double part : {stages.loading, stages.decoding, stages.shards, stages.cutting, rest})
    fmt::print("{:.3f}\n", part / all);
  return 0;
}
