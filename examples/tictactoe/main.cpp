// An agent teaches itself tic-tac-toe, meets every possible line of play, and then plays you.

#include <cctype>
#include <charconv>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <string>
#include <string_view>

#include "game.h"

namespace {

constexpr const char* kUsage =
    "usage: tictactoe [--play] [--tabular] [--seed N] [--steps N]\n"
    "  --play     play against the agent once it has learned\n"
    "  --tabular  learn with a table, and not with a network\n";

struct Arguments {
  bool play = false;
  bool tabular = false;
  int64_t seed = 0;
  int64_t steps = 0;  // 0 means enough.
};

bool parse(int count, char** words, Arguments& arguments) {
  for (int i = 1; i < count; ++i) {
    const std::string_view word = words[i];
    if (word == "--play") {
      arguments.play = true;
    } else if (word == "--tabular") {
      arguments.tabular = true;
    } else if ((word == "--seed" || word == "--steps") && i + 1 < count) {
      int64_t& number = word == "--seed" ? arguments.seed : arguments.steps;
      const std::string_view text = words[++i];
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
      if (error != std::errc() || end != text.data() + text.size() || number < 0) return false;
    } else {
      return false;
    }
  }
  return true;
}

twite::Agent make_agent(const Arguments& arguments) {
  twite::AgentOptions options;
  options.seed = static_cast<uint64_t>(arguments.seed);
  if (arguments.tabular) {
    return twite::Agent::tabular(Board::kObservationSize, Board::kCells, options);
  }
  // An opponent may go anywhere, so the network has to keep seeing what good play avoids, and to
  // dwell on the few positions that it still gets wrong.
  options.exploration_end = 0.5;
  options.prioritized = true;
  return twite::Agent::dqn(Board::kObservationSize, Board::kCells, options);
}

// A table has to visit every position, while a network learns about one from the others.
int64_t enough_steps(const Arguments& arguments) { return arguments.tabular ? 1'000'000 : 120'000; }

int best_move(const twite::Agent& agent, const Board& board) {
  return agent.act(board.observation(), board.legal());
}

struct Tally {
  int wins = 0;
  int draws = 0;
  int losses = 0;
};

// The agent plays `side`, against every move that the other side can make.
void meet_every_line(const twite::Agent& agent, char side, const Board& board, Tally& tally) {
  if (board.is_over()) {
    ++(board.winner() == 0 ? tally.draws : board.winner() == side ? tally.wins : tally.losses);
  } else if (board.mover() == side) {
    meet_every_line(agent, side, board.after(best_move(agent, board)), tally);
  } else {
    for (int cell = 0; cell < Board::kCells; ++cell) {
      if (board.is_free(cell)) meet_every_line(agent, side, board.after(cell), tally);
    }
  }
}

Tally record_as(const twite::Agent& agent, char side) {
  Tally tally;
  meet_every_line(agent, side, Board(), tally);
  return tally;
}

// Gives whether the agent is unbeatable in the end.
bool teach(twite::Agent& agent, int64_t steps) {
  constexpr int64_t kReports = 10;
  const auto start = std::chrono::steady_clock::now();
  std::printf("%10s %10s %12s\n", "moves", "games", "lines lost");
  int64_t reported = 0;
  twite::LearnOptions options;
  options.callback = [&](const twite::LearnProgress& now) {
    if (now.steps == steps || now.steps - reported >= steps / kReports) {
      reported = now.steps;
      std::printf("%10" PRId64 " %10" PRId64 " %12d\n", now.steps, now.episodes,
                  record_as(agent, 'X').losses + record_as(agent, 'O').losses);
      std::fflush(stdout);
    }
    return twite::Next::kContinue;
  };
  SelfPlay game;
  agent.learn(game, steps, options);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  std::printf("\nAfter %.1f s of self-play, against every line of play:\n", took.count());
  int losses = 0;
  for (const char side : {'X', 'O'}) {
    const Tally tally = record_as(agent, side);
    std::printf("  as %c it wins %d, draws %d and loses %d\n", side, tally.wins, tally.draws,
                tally.losses);
    losses += tally.losses;
  }
  return losses == 0;
}

void show(const Board& board) {
  for (int cell = 0; cell < Board::kCells; ++cell) {
    std::printf("%s%c", cell % 3 == 0 ? "\n   " : " | ",
                board.is_free(cell) ? '1' + cell : board.at(cell));
  }
  std::printf("\n\n");
}

// Gives -1 when the person has had enough.
int ask_move(const Board& board) {
  show(board);
  while (true) {
    std::printf("Your move as %c (a free number, or q to quit): ", board.mover());
    std::fflush(stdout);
    std::string answer;
    int letter = 0;
    while ((letter = std::getchar()) != EOF && letter != '\n') {
      if (std::isspace(letter) == 0) answer += static_cast<char>(letter);
    }
    const int cell = answer.size() == 1 ? answer[0] - '1' : -1;
    if (cell >= 0 && cell < Board::kCells && board.is_free(cell)) return cell;
    if (letter == EOF || answer == "q") return -1;
  }
}

void play(const twite::Agent& agent) {
  for (char person = 'X';; person = person == 'X' ? 'O' : 'X') {
    Board board;
    while (!board.is_over()) {
      const int cell = board.mover() == person ? ask_move(board) : best_move(agent, board);
      if (cell < 0) {
        std::printf("\n");
        return;
      }
      board = board.after(cell);
    }
    show(board);
    const char* result = board.winner() == person ? "You win." : "The agent wins.";
    std::printf("%s A new game, with the sides swapped.\n",
                board.winner() == 0 ? "A draw." : result);
  }
}

}  // namespace

int main(int count, char** words) {
  Arguments arguments;
  if (!parse(count, words, arguments)) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  try {
    twite::Agent agent = make_agent(arguments);
    const bool unbeatable =
        teach(agent, arguments.steps > 0 ? arguments.steps : enough_steps(arguments));
    if (arguments.play) {
      play(agent);
      return 0;
    }
    std::printf("To play against it: %s --play\n", words[0]);
    return unbeatable ? 0 : 1;
  } catch (const twite::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
