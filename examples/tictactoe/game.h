// Tic-tac-toe, as an environment in which one agent plays both sides.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <twite/twite.hpp>

class Board {
 public:
  static constexpr int kCells = 9;
  static constexpr int kObservationSize = 2 * kCells;

  char at(int cell) const { return cells_[cell]; }
  char mover() const { return moves_ % 2 == 0 ? 'X' : 'O'; }
  bool is_free(int cell) const { return cells_[cell] == 0; }
  bool is_over() const { return winner_ != 0 || moves_ == kCells; }
  char winner() const { return winner_; }  // 0 if there is none.

  Board after(int cell) const {
    Board next = *this;
    next.cells_[cell] = mover();
    ++next.moves_;
    const auto holds = [&](int first, int stride) {
      return next.at(first) == mover() && next.at(first + stride) == mover() &&
             next.at(first + 2 * stride) == mover();
    };
    if (holds(cell / 3 * 3, 1) || holds(cell % 3, 3) || holds(0, 4) || holds(2, 2)) {
      next.winner_ = mover();
    }
    return next;
  }

  // As whoever is to move sees it: their own marks, and then the opponent's.
  std::array<float, kObservationSize> observation() const {
    std::array<float, kObservationSize> seen{};
    for (int cell = 0; cell < kCells; ++cell) {
      if (!is_free(cell)) seen[at(cell) == mover() ? cell : kCells + cell] = 1;
    }
    return seen;
  }

  std::array<uint8_t, kCells> legal() const {
    std::array<uint8_t, kCells> mask{};
    for (int cell = 0; cell < kCells; ++cell) mask[cell] = is_free(cell) ? 1 : 0;
    return mask;
  }

 private:
  std::array<char, kCells> cells_{};
  int moves_ = 0;
  char winner_ = 0;
};

class SelfPlay final : public twite::Environment {
 public:
  twite::Outcome reset(uint32_t /*seed*/) override {
    board_ = Board();
    return twite::Outcome::start(board_.observation());
  }

  // The reward is the mover's, who can win or draw but never lose by their own move.
  twite::Outcome step(int cell) override {
    board_ = board_.after(cell);
    if (board_.is_over()) return twite::Outcome::terminated(board_.winner() != 0 ? 1 : 0);
    return twite::Outcome::running(0, board_.observation())
        .with_legal(board_.legal())
        .with_opponent_next();
  }

 private:
  Board board_;
};
