#pragma once

// Each kernel takes one of these structs. Addresses are the GPU's.

#include "pattern.hpp"

namespace p2pdoctor::kernels {

// What a checking kernel reports. `blocks` proves that it ran: no errors is not yet a pass.
struct Tally {
  u32 wrong;
  u32 blocks;
  u32 expired;  // spins that ran out after both kernels had started
  u32 alone;    // the other kernel never started
  u64 sample_index;
  u64 sample_word;
};

struct PatternArgs {
  u64 buffer;
  Layout layout;
  u64 tally;
};

struct ShareArgs {
  u64 buffer;
  u64 key;
  u64 first;  // the index in the pattern of the buffer's first word
  u64 words;
  u32 rank;
  u32 ranks;
};

struct CopyArgs {
  u64 destination;
  u64 source;
  u64 bytes;
};

// In host memory. Each word becomes the transfer's key when its kernel has started, or the host has
// launched both.
struct Meeting {
  u64 sender;
  u64 receiver;
  u64 both_queued;
};

// Both buffers and the mailboxes belong to the receiver, so only the sender crosses the link.
struct SignalArgs {
  u64 buffer;
  Layout layout;
  u64 mailbox;  // for each block: a flag, and an acknowledgement one cache line on
  u64 meeting;
  u64 tally;
  u32 messages;  // of each block
  u32 spins;
  u32 awaits_answer;
};

constexpr u64 acknowledgement_offset = 128;
constexpr u64 mailbox_bytes = 256;

struct GateArgs {
  u64 flag;
  u64 open;  // the value to wait for
  u32 spins;
};

struct TwoWayArgs {
  CopyArgs up;    // to the host
  CopyArgs down;  // of the same length
};

// A stretch of the pattern, without guard bands.
struct StretchArgs {
  u64 buffer;
  u64 key;
  u64 first;  // the index in the pattern of the buffer's first word
  u64 words;  // even
  u64 tally;
};

constexpr u32 bulk_piece_bytes = 16384;  // what one block of copy_bulk moves

struct CountedArgs {
  StretchArgs data;
  u64 counter;
  u32 spins;
};

struct ChaseArgs {
  u64 buffer;
  Layout layout;
  u64 tally;
  u64 first;  // word
  u32 hops;
  u32 block;  // the one that does it
};

}  // namespace p2pdoctor::kernels
