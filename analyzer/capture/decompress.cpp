#include "capture/decompress.h"

#include <bzlib.h>
#include <fmt/format.h>
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/text.h"
#include "capture/input_limits.h"

namespace rdmascope {
namespace {

/// One call of a decompression library.
struct CodecStep {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  /// Whether a member, a frame or a stream has just ended, so that the input may too.
  bool at_boundary = false;
  std::optional<ReadFault> fault;
  /// The input that zstd or lz4 would like next.
  std::size_t wanted = 0;
};

/// Tape and block-device tools pad with zeros, which may stand between members too.
std::size_t leading_zeros(Bytes input) {
  return std::find_if(input.begin(), input.end(), [](auto byte) { return byte != 0; }) -
         input.begin();
}

class GzipCodec {
 public:
  GzipCodec() { isal_inflate_init(&state_); }

  CodecStep step(Bytes input, std::span<std::uint8_t> output) {
    if (corrupt_) return drain(output);
    if (!in_member_) {
      const std::size_t padding = leading_zeros(input);
      if (padding > 0 || input.empty()) return {padding, 0, true};
      isal_inflate_reset(&state_);
      isal_gzip_header_init(&header_);
      in_member_ = in_header_ = true;
    }
    state_.next_in = const_cast<std::uint8_t*>(input.data());
    state_.avail_in = input.size();
    state_.next_out = output.data();
    state_.avail_out = output.size();
    const int status = in_header_ ? read_header() : isal_inflate(&state_);
    in_member_ = state_.block_state != ISAL_BLOCK_FINISH;
    // On corrupt data ISA-L may hand back bytes that it had buffered from earlier input.
    const auto used = [](std::size_t given, std::size_t left) {
      return given - std::min(given, left);
    };
    CodecStep result{used(input.size(), state_.avail_in), used(output.size(), state_.avail_out),
                     !in_member_};
    if (status == ISAL_INCORRECT_CHECKSUM) {
      result.fault.emplace("the gzip checksum is wrong, so earlier frames may be corrupt too");
    } else if (status < 0) {
      corrupt_ = true;
      if (status != ISAL_INVALID_BLOCK) forget_last_match(result.produced);
      if (result.produced == 0) return drain(output);
    }
    return result;
  }

 private:
  /// ISA-L may count a match as output before it finds that it cannot be copied, so that much of
  /// the end may be stale memory.
  void forget_last_match(std::size_t& produced) {
    const std::int32_t waiting =
        std::clamp(state_.tmp_out_valid - state_.tmp_out_processed, 0, ISAL_DEF_MAX_MATCH);
    state_.tmp_out_valid -= waiting;
    produced -= std::min<std::size_t>(produced, ISAL_DEF_MAX_MATCH - waiting);
  }

  /// ISA-L decodes ahead into a buffer of its own, and leaves that behind when it meets damage.
  CodecStep drain(std::span<std::uint8_t> output) {
    const std::size_t left = std::max(state_.tmp_out_valid - state_.tmp_out_processed, 0);
    CodecStep result{.produced = std::min(left, output.size())};
    std::copy_n(state_.tmp_out_buffer + state_.tmp_out_processed, result.produced, output.begin());
    state_.tmp_out_processed += result.produced;
    if (left == 0) result.fault.emplace("the gzip data is corrupt");
    return result;
  }

  /// isal_inflate can read the header itself, but forgets its flags if it arrives in pieces.
  int read_header() {
    const int status = isal_read_gzip_header(&state_, &header_);
    if (status == ISAL_DECOMP_OK) {
      in_header_ = false;
      state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    }
    return status;
  }

  inflate_state state_{};
  isal_gzip_header header_{};
  bool in_member_ = false;
  bool in_header_ = false;
  bool corrupt_ = false;
};

/// zstd and lz4 forget what a call has decoded when that call goes on to meet damage. So no call is
/// given more than one block, and none is given any while output may be waiting.
template <typename Codec>
class BlockByBlock {
 public:
  CodecStep step(Bytes input, std::span<std::uint8_t> output) {
    CodecStep result = output_waits_ ? codec_.step({}, output) : CodecStep{};
    if (result.produced == 0 && !result.fault) {
      // The library asks for the next block's header along with this block.
      const std::size_t size =
          wanted_ > Codec::block_header_size ? wanted_ - Codec::block_header_size : 1;
      result = codec_.step(input.first(std::min(size, input.size())), output);
    }
    wanted_ = result.wanted;
    output_waits_ = result.produced == output.size();
    return result;
  }

 private:
  Codec codec_;
  std::size_t wanted_ = 0;
  bool output_waits_ = false;
};

class ZstdCodec {
 public:
  static constexpr std::size_t block_header_size = 3;

  ZstdCodec() {
    if (!context_) throw std::bad_alloc{};
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, max_zstd_window_log);
  }

  CodecStep step(Bytes input, std::span<std::uint8_t> output) {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    CodecStep result{in.pos, out.pos, status == 0, {}, status};
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      result.fault.emplace(fmt::format("the zstd window is over the limit of {} MiB (pipe the file "
                                       "through `zstd -dc --long=31`)",
                                       1 << (max_zstd_window_log - 20)),
                           ReadProblem::Kind::limit);
    } else if (ZSTD_isError(status) != 0) {
      result.fault.emplace(fmt::format("the zstd data is corrupt ({})", ZSTD_getErrorName(status)));
    }
    return result;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Lz4Codec {
 public:
  static constexpr std::size_t block_header_size = 4;

  Lz4Codec() {
    LZ4F_dctx* context = nullptr;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) != 0) {
      throw std::bad_alloc{};
    }
    context_.reset(context);
  }

  CodecStep step(Bytes input, std::span<std::uint8_t> output) {
    CodecStep result{input.size(), output.size()};
    const std::size_t status = LZ4F_decompress(context_.get(), output.data(), &result.produced,
                                               input.data(), &result.consumed, nullptr);
    result.at_boundary = status == 0;
    result.wanted = status;
    if (LZ4F_isError(status) != 0) {
      result.fault.emplace(fmt::format("the lz4 data is corrupt ({})", LZ4F_getErrorName(status)));
    }
    return result;
  }

 private:
  std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> context_{
      nullptr, LZ4F_freeDecompressionContext};
};

class XzCodec {
 public:
  CodecStep step(Bytes input, std::span<std::uint8_t> output) {
    // liblzma counts its own state against the limit, beside the dictionary.
    constexpr std::uint64_t memory_limit = std::uint64_t{max_xz_dictionary_mib + 1} << 20;
    if (!in_stream_) {
      const std::size_t padding = leading_zeros(input);
      if (padding > 0 || input.empty()) return {padding, 0, true};
      if (lzma_stream_decoder(&stream_, memory_limit, 0) != LZMA_OK) throw std::bad_alloc{};
    }
    stream_.next_in = input.data();
    stream_.avail_in = input.size();
    stream_.next_out = output.data();
    stream_.avail_out = output.size();
    const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
    in_stream_ = status != LZMA_STREAM_END;
    CodecStep result{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
                     !in_stream_};
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc{};
    if (status == LZMA_MEMLIMIT_ERROR) {
      result.fault.emplace(fmt::format("the xz dictionary is over the limit of {} MiB (pipe the "
                                       "file through `xz -dc`)",
                                       max_xz_dictionary_mib),
                           ReadProblem::Kind::limit);
    } else if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR) {
      result.fault.emplace("the xz data is corrupt, so earlier frames may be too");
    }
    return result;
  }

 private:
  lzma_stream stream_ = LZMA_STREAM_INIT;
  std::unique_ptr<lzma_stream, decltype(&lzma_end)> end_{&stream_, lzma_end};
  bool in_stream_ = false;
};

class Bzip2Codec {
 public:
  CodecStep step(Bytes input, std::span<std::uint8_t> output) {
    if (!open_) {
      const std::size_t padding = leading_zeros(input);
      if (padding > 0 || input.empty()) return {padding, 0, true};
      if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc{};
      open_.reset(&stream_);
    }
    stream_.next_in = reinterpret_cast<char*>(const_cast<std::uint8_t*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<char*>(output.data());
    stream_.avail_out = output.size();
    const int status = BZ2_bzDecompress(&stream_);
    CodecStep result{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
                     status == BZ_STREAM_END};
    if (result.at_boundary) open_.reset();
    if (status == BZ_MEM_ERROR) throw std::bad_alloc{};
    if (status < 0) result.fault.emplace("the bzip2 data is corrupt, so earlier frames may be too");
    return result;
  }

 private:
  bz_stream stream_{};
  /// Null between streams.
  std::unique_ptr<bz_stream, decltype(&BZ2_bzDecompressEnd)> open_{nullptr, BZ2_bzDecompressEnd};
};

template <typename Codec>
class DecompressedStream final : public ByteStream {
 public:
  DecompressedStream(Bytes head, std::unique_ptr<ByteStream> rest)
      : name_{compression_of(head)},
        compressed_{std::move(rest)},
        buffer_(std::max(head.size(), batch_bytes / 2)),
        input_{buffer_.data(), head.size()} {
    std::copy(head.begin(), head.end(), buffer_.begin());
  }

  std::size_t read(std::span<std::uint8_t> into) override {
    // What was decoded before a fault is delivered first.
    while (!fault_) {
      CodecStep step = codec_.step(input_, into);
      input_ = input_.subspan(step.consumed);
      consumed_ += step.consumed;
      produced_ += step.produced;
      fault_ = std::move(step.fault);
      if (step.consumed + step.produced > 0) at_boundary_ = step.at_boundary;
      if (produced_ > expansion_allowance && produced_ / max_expansion > consumed_) {
        fault_.emplace(fmt::format("the {} data expands past the limit of {} times its size", name_,
                                   grouped(max_expansion)),
                       ReadProblem::Kind::limit);
      }
      if (step.produced > 0) return step.produced;
      if (fault_ || step.consumed > 0) continue;
      if (!input_.empty()) throw ReadFault{fmt::format("the {} data is corrupt", name_)};
      input_ = {buffer_.data(), compressed_->read(buffer_)};
      if (!input_.empty()) continue;
      if (at_boundary_ || interrupted()) return 0;
      throw ReadFault{fmt::format("the {} data is cut short", name_)};
    }
    throw ReadFault{*fault_};
  }

  std::optional<double> progress() const override { return compressed_->progress(); }
  bool interrupted() const override { return compressed_->interrupted(); }

 private:
  std::string_view name_;
  std::unique_ptr<ByteStream> compressed_;
  Codec codec_;
  std::vector<std::uint8_t> buffer_;
  Bytes input_;
  std::uint64_t consumed_ = 0;
  std::uint64_t produced_ = 0;
  bool at_boundary_ = false;
  std::optional<ReadFault> fault_;
};

}  // namespace

std::string_view compression_of(Bytes head) {
  if (head.size() < 4) return {};
  const auto magic = load_le<std::uint32_t>(head.data());
  if ((magic & 0xffffff) == 0x088b1f) return "gzip";
  // pzstd starts with a skippable frame.
  if (magic == ZSTD_MAGICNUMBER ||
      (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
    return "zstd";
  }
  if (magic == 0x587a37fd) return "xz";
  if ((magic & 0xffffff) == 0x685a42 && head[3] >= '1' && head[3] <= '9') return "bzip2";
  return magic == 0x184d2204 ? "lz4" : "";
}

std::unique_ptr<ByteStream> decompress(Bytes head, std::unique_ptr<ByteStream> rest) {
  const std::string_view name = compression_of(head);
  if (name == "gzip") return std::make_unique<DecompressedStream<GzipCodec>>(head, std::move(rest));
  if (name == "xz") return std::make_unique<DecompressedStream<XzCodec>>(head, std::move(rest));
  if (name == "bzip2")
    return std::make_unique<DecompressedStream<Bzip2Codec>>(head, std::move(rest));
  if (name == "zstd")
    return std::make_unique<DecompressedStream<BlockByBlock<ZstdCodec>>>(head, std::move(rest));
  return std::make_unique<DecompressedStream<BlockByBlock<Lz4Codec>>>(head, std::move(rest));
}

}  // namespace rdmascope
