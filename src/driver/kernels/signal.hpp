#pragma once

// Two live kernels pass data behind flags, as NCCL's do: each block is a channel with a flag of its
// own. Real reordering is rare, so there are thousands of messages. They stream one way, and only
// the end of a stream is awaited: where the kernels take turns on one GPU, each wait costs
// milliseconds.

#include "probes.hpp"

namespace p2pdoctor::kernels {

// Polls for a word from `least` up to `most`, and gives it, or zero. All of a kernel's waits draw
// on one budget.
DEVICE u64 poll(u64 address, u64 least, u64 most, u32& spins_left) {
  while (spins_left > 0) {
    const u64 word = load_volatile<u64>(address);
    if (word - least <= most - least) return word;
    const u32 spent = pause();
    spins_left -= spent < spins_left ? spent : spins_left;
  }
  return 0;
}

// One thread polls, and the block shares the answer.
DEVICE bool wait_for(u64 address, u64 wanted, u32& spins_left) {
  return any_in_block(thread_in_block() == 0 && poll(address, wanted, wanted, spins_left) != 0);
}

DEVICE void count_once(u64 tally, u64 field) {
  if (thread_in_block() == 0) count_in(tally, field, 1);
}

// Where blocks run one after another, the later ones need not wait in vain too.
DEVICE bool another_block_gave_up(u64 tally) {
  return any_in_block(load_volatile<u32>(tally + __builtin_offsetof(Tally, expired)) +
                          load_volatile<u32>(tally + __builtin_offsetof(Tally, alone)) >
                      0);
}

// The flag counts the messages sent, in the bits that the key leaves free.
DEVICE u64 flag_after(const SignalArgs& args, u32 messages) { return args.layout.key | messages; }
DEVICE u64 mailbox_of(const SignalArgs& args) {
  return args.mailbox + block_index() * mailbox_bytes;
}

DEVICE void announce(const SignalArgs& args, u64 mine, u64 word) {
  if (thread_in_block() == 0) store_volatile(args.meeting + mine, word);
}

// The kernels meet in host memory, so that a late start is not mistaken for a lost flag.
DEVICE bool meet(const SignalArgs& args, u64 mine, u64 theirs) {
  u32 spins = args.spins;
  announce(args, mine, args.layout.key);
  if (wait_for(args.meeting + theirs, args.layout.key, spins)) return true;
  // Withdraw, or a kernel that starts after we have left would think that we are still here.
  announce(args, mine, 0);
  count_once(args.tally, __builtin_offsetof(Tally, alone));
  return false;
}

DEVICE u64 message_start(const SignalArgs& args, u32 message) {
  const u64 all = u64{args.messages} * block_count();
  const u64 place = u64{args.messages} * block_index() + message;
  return args.layout.begin + (args.layout.end - args.layout.begin) * place / all;
}

constexpr u64 sender_word = __builtin_offsetof(Meeting, sender);
constexpr u64 receiver_word = __builtin_offsetof(Meeting, receiver);

// A receiver that is queued and does not start at once is waiting for its turn on the GPU. It could
// not watch the messages arrive however long we waited.
DEVICE void await_receiver(const SignalArgs& args) {
  u32 spins = args.spins;
  u32 a_moment = 128;
  announce(args, sender_word, args.layout.key);
  wait_for(args.meeting + __builtin_offsetof(Meeting, both_queued), args.layout.key, spins);
  wait_for(args.meeting + receiver_word, args.layout.key, a_moment);
}

KERNEL void signal_send(SignalArgs args) {
  const bool going = !another_block_gave_up(args.tally);
  if (going) await_receiver(args);
  for (u32 message = 0; going && message < args.messages; ++message) {
    const u64 end = message_start(args, message + 1);
    for (u64 i = message_start(args, message) + thread_in_block(); i < end; i += block_size()) {
      store_volatile(args.buffer + i * 8, word_at(args.layout.key, i));
    }
    // As in NCCL: after the barrier, one thread's fence orders the stores of all.
    any_in_block(false);
    if (thread_in_block() == 0) {
      fence_system();
      store_volatile(mailbox_of(args), flag_after(args, message + 1));
    }
  }
  u32 spins = args.spins;
  const u64 last = flag_after(args, args.messages);
  if (going && args.awaits_answer != 0 && meet(args, sender_word, receiver_word) &&
      !wait_for(mailbox_of(args) + acknowledgement_offset, last, spins))
    count_once(args.tally, __builtin_offsetof(Tally, expired));
  Checker{}.report(args.tally);
}

KERNEL void signal_receive(SignalArgs args) {
  Checker checker;
  u32 spins = args.spins;
  const u64 last = flag_after(args, args.messages);
  u64 flag = 0;  // the latest that the polling thread has seen
  bool going = !another_block_gave_up(args.tally) && meet(args, receiver_word, sender_word);
  for (u32 message = 0; going && message < args.messages; ++message) {
    // Last written is first read: that is where a flag would overtake its data.
    const u64 begin = message_start(args, message);
    const u64 end = message_start(args, message + 1);
    const u64 wanted = flag_after(args, message + 1);
    if (thread_in_block() == 0 && flag < wanted) {
      flag = poll(mailbox_of(args), wanted, last, spins);
      fence_system();
    }
    going = any_in_block(flag >= wanted);
    if (!going) count_once(args.tally, __builtin_offsetof(Tally, expired));
    for (u64 back = thread_in_block(); going && back < end - begin; back += block_size()) {
      const u64 i = end - 1 - back;
      checker.compare(args.layout, i, load_volatile<u64>(args.buffer + i * 8));
    }
  }
  any_in_block(false);
  if (going && thread_in_block() == 0)
    store_volatile(mailbox_of(args) + acknowledgement_offset, last);
  checker.report(args.tally);
}

}  // namespace p2pdoctor::kernels
