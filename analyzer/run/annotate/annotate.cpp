#include "run/annotate/annotate.h"

#include <cstdint>
#include <string>

#include "capture/pcapng_copier.h"
#include "capture/pcapng_writer.h"
#include "dissect/describe.h"
#include "run/annotate/comments.h"
#include "run/hindsight_on.h"

namespace rdmascope {

void write_annotated(const Rereadable& input, const Engine& engine, const Facts& facts,
                     std::span<const Finding> findings, const DecodeOptions& options,
                     std::ostream& out) {
  const auto source = input.open();
  const auto for_each_frame = [&](const auto& write) {
    const FindingIndex index{findings};
    const InferredSpeeds speeds{facts.fabric.pauses};
    FieldList list;
    // A file that is still being written has grown since the first reading.
    std::uint64_t frames_left = facts.totals.frames;
    for (FrameBatch batch; frames_left > 0 && source->next(batch);) {
      for (const Frame& frame : batch.frames) {
        const Packet packet = decode(frame, options);
        describe(packet, hindsight_on(packet, engine, index, speeds), list);
        write(frame, frame_annotations(list.values(), findings));
        if (--frames_left == 0) break;
      }
    }
    if (frames_left > 0) throw ReadFault{"the file shrank while it was being read"};
  };

  const std::string summary = file_annotation(findings);
  if (const auto copier =
          PcapngCopier::open(input.bytes(), out, std::string{annotation_tag}, summary)) {
    for_each_frame(
        [&](const Frame& frame, const auto& comments) { copier->copy_through(frame, comments); });
    if (facts.capture.problems.empty()) copier->copy_rest();
    return;
  }
  PcapngWriter writer{out, summary};
  for_each_frame([&](const Frame& frame, const auto& comments) {
    writer.write(frame, source->info(), comments);
  });
  writer.write_drop_counts(facts.capture);
}

}  // namespace rdmascope
