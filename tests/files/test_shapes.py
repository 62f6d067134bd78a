"""One season, written down in many shapes, reads as that season or asks one question.

Each shape is a header and a template for its rows. `asks` are the flags of the question's first
answer, which must then give the season's ballots.
"""

import csv
import io
import random
import shlex
from collections import Counter
from datetime import date, timedelta
from itertools import combinations, permutations

import pytest

from rankdrift.files.questions import AmbiguousError

PLAYERS = ["Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Oak", "Yew"]
NUMBERS = {name: 101 + n for n, name in enumerate(PLAYERS)}


def season(size, games=40):
    """Each game's day, its players in their seats, and their places. Earlier names do better."""
    draw = random.Random(size)
    for day in range(games):
        seats = draw.sample(PLAYERS, size)
        order = sorted(seats, key=lambda name: PLAYERS.index(name) + draw.gauss(0, 3))
        yield day, seats, [order.index(name) + 1 for name in seats]


def fields(day, **more):
    return {"n": day + 1, "date": date(2024, 1, 1) + timedelta(day), **more}


def written(header, rows):
    text = io.StringIO()
    csv.writer(text).writerows([header.split(","), *rows])
    return text.getvalue()


def filled(template, values):
    return [cell.format(**values) for cell in template.split(",")]


def ballot(*groups):
    """Groups of equal sides, best first. A side is a name or a list of names."""
    sides = ([frozenset([s] if isinstance(s, str) else s) for s in group] for group in groups)
    return tuple(frozenset(group) for group in sides if group)


def ballots_in(result):
    names = {str(number): name for name, number in NUMBERS.items()}
    found = Counter()
    for message in result.messages:
        teams = message.get("teams", {})
        groups = (tie if isinstance(tie, list) else [tie] for tie in message["ranking"])
        found[ballot(*([teams.get(s, names.get(s, s)) for s in tie] for tie in groups))] += 1
    return found


@pytest.fixture
def check(read):
    def check(content, expected, asks="", **options):
        answer = None
        try:
            result = read(content, **options)
        except AmbiguousError as question:
            answer = question.answers[0]
            result = read(content, **options | answer.flags)
        assert (shlex.join(answer.arguments) if answer else "") == asks
        assert ballots_in(result) == Counter(expected)
        return result

    return check


def shapes(text):
    cases = [[part.strip() for part in f"{line}|".split("|")][:3] for line in text.splitlines()]
    cases = [case for case in cases if case[0]]
    return pytest.mark.parametrize(("header", "row", "asks"), cases, ids=[c[0] for c in cases])


def duels(draws):
    for day, (a, b), (place, _) in season(2):
        side = 2 if draws and day % 5 == 2 else place - 1
        w, lost = (b, a) if side == 1 else (a, b)
        high, low = day % 3 + 1 + (side != 2), day % 3 + 1

        def say(*words, side=side):
            return words[side]

        yield (
            fields(
                day,
                a=a,
                b=b,
                w=w,
                l=lost,
                high=high,
                low=low,
                ida=NUMBERS[a],
                idb=NUMBERS[b],
                idw=NUMBERS[w],
                idl=NUMBERS[lost],
                sa=say(high, low, low),
                sb=say(low, high, low),
                tie=side == 2,
                coin=day % 3 == 0,
                decisive=side != 2,
                points=say(1, 1, 0.5),
                margin=say(high, high, 0),
                remark=say("", "", "shared"),
                left_won=say(1, 0, 0),
                extra=" aet" * (day % 4 == 0),
                ha="LR"[a < "E"],
                hb="LR"[b < "E"],
                hw="LR"[w < "E"],
                sign=say(">", "<", "="),
                lead=say(high, -high, 0),
                name=say(a, b, ""),
                remis=say(a, b, "patt"),
                mark=say("", "", "x"),
                how=say("mate", "resigned", "draw"),
                wl=say("W", "L", "D"),
                lw=say("Loss", "Win", "Draw"),
                code=say(1, 2, 0),
                index=say(0, 1, ""),
                side=say("a", "b", "tie"),
                loser=say("b", "a", "tie"),
                colour=say("Red", "Blue", "Draw"),
                verdict=say("[[A>>B]]", "A<B", "A=B"),
                prose=say("A is much better", "Response B is better", "Tie"),
                sets=say("6-3 4-6 7-6(5)", "3-6 2-6", ""),
                series=say(2, day % 2, ""),
                other=say(day % 2, 2, ""),
            ),
            ballot([a, b]) if side == 2 else ballot([w], [lost]),
        )


@shapes("""
winner,loser,is_draw | {w},{l},{tie}
Tie?,Loser,Winner,Date | {mark},{l},{w},{date}
winner,loser,decisive | {w},{l},{decisive} | --tie-column decisive=False
a,b,winner,decisive | {a},{b},{w},{decisive} | --tie-column decisive=False
a,b,winner,method | {a},{b},{w},{how} | --tie-column method
golfer1,golfer2,score1,score2 | {a},{b},7{sb},7{sa} | --best lowest
winner,loser,points | {w},{l},{points} | --tie-column points=0.5
winner,loser,margin | {w},{l},{margin} | --tie-column margin=0
winner,loser,notes | {w},{l},{remark} | --tie-column notes=shared
loser,winner,gf,ga | {l},{w},{high},{low} | --score-columns ga,gf
model_a,model_b,a_won,undecided | {a},{b},{left_won},{tie} | --tie-column undecided=True
home,away,home_win,home_goals,away_goals | {a},{b},{left_won},{sa},{sb} | --score-columns home_goals,away_goals
home,away,result | {a},{b},{sa}:{sb}{extra}
team,opp,result | {a},{b},{wl} {high}-{low}
winner,loser,result | {w},{l},{how}
winner,loser,ending | {w},{l},{how} | --tie-column ending
winner,loser,score | {w},{l},{high}-{low} | --tie-column score
winner,loser,winner_score,loser_score | {w},{l},{high},{low} | --score-columns winner_score,loser_score
Winner/tie,Loser/tie,PtsW,PtsL | {w},{l},{high},{low} | --score-columns PtsW,PtsL
player1,player2,winner,draw | {a},{b},{name},{tie}
player1,player2,winner | {a},{b},{name} | --no-winner tie
white,black,winner | {a},{b},{remis} | --no-winner tie
away,home,winner,home_goals,away_goals | {b},{a},{remis},{sa},{sb}
home,away,winner,ht_home_goals,ht_away_goals,home_goals,away_goals | {a},{b},{name},0,0,{sa},{sb}
judge,model_b,model_a,judgment | gpt,{b},{a},{verdict}
model_a,model_b,preference | {a},{b},{prose}
model_a,model_b,winner,loser | {a},{b},{side},{loser}
R_fighter,B_fighter,R_hand,B_hand,R_wins,B_wins,Winner | {a},{b},{ha},{hb},{n},7,{colour}
hand1,hand2,boxer1,boxer2,winner_hand,result | {ha},{hb},{a},{b},{hw},{side}
opponent,player,result | {b},{a},{wl}
team,opponent,result,score | {b},{a},{lw},{sb}-{sa}
team,opponent,goals_for,goals_against | {a},{b},{sa},{sb}
player,score,opponent,opponent_score | {a},{sa},{b},{sb}
home,away,winner_score,loser_score,result | {a},{b},{high},{low},{wl}
first,second,relation | {a},{b},{sign} | --columns first,second --winner-column relation
home,away,margin | {a},{b},{lead} | --columns home,away --score-columns margin
team2,team1,score | {b},{a},{sa}-{sb}
away,home,score | {a},{b},{sa}-{sb} | --columns away,home
team2name,team1name,team1score,team2score | {b},{a},{sa},{sb}
awayteam,hometeam,homescore,awayscore | {b},{a},{sa},{sb}
model_y,model_x,score_x,score_y | {b},{a},{sa},{sb}
loser,winner,winner_pts,loser_pts | {l},{w},{high},{low} | --score-columns loser_pts,winner_pts
p1,p2,p1score,p2score | {a},{b},{sa},{sb}
team1,team2,result | {ida},{idb},{code} | --winner-values 1,2,0
Visitor,PTS,Home,PTS | {a},{sa},{b},{sb} | --columns Visitor,Home --score-columns '#2,#4'
Heim,Gast,Tore Heim,Tore Gast | {a},{b},{sa},{sb} | --columns Heim,Gast --score-columns 'Tore Heim,Tore Gast'
player1,player2,strokes1,strokes2 | {a},{b},{sb},{sa} | --columns player1,player2 --score-columns strokes1,strokes2 --best lowest
""")  # noqa: E501
def test_duels_with_draws(check, header, row, asks):
    rows, expected = zip(*duels(draws=True), strict=True)
    check(written(header, (filled(row, values) for values in rows)), expected, asks)


@shapes("""
not_selected,selected | {idl},{idw}
Season,WTeamID,WScore,LTeamID,LScore | 2024,{idw},{high},{idl},{low}
winner_hand,loser_hand,winner_boxer,loser_boxer | {hw},R,{w},{l}
winner_name,winner_hand,loser_name,draw_size,draw,score | {w},{hw},{l},32,Main,6-3 6-4
player1,player2,score | {a},{b},{sets}
player1,player2,referee,winner | {a},{b},{w},{w}
a,b,a_wins,b_wins | {a},{b},{series},{other}
option_a,option_b,choice | {a},{b},{index} | --winner-values 0,1
id,white_id,black_id,winner | x{n},{a},{b},{w}
p1,p2,p1_deck,p2_deck,winner | {a},{b},d{n},d{high}{low},{w}
player,opponent,winner | {a},{b},{w}
player,opponent,won | {b},{a},{index}
win,lose | {w},{l}
model_a,model_b,winner,anony,is_code,language,turn | {a},{b},{side},{coin},{coin},en,{high}
winner,loser,overtime | {w},{l},{coin}
home,away,predicted_winner,home_goals,away_goals | {a},{b},{a},{sa},{sb} | --score-columns home_goals,away_goals
first,second,answer | {a},{b},{code} | --columns first,second --winner-column answer
image1,image2,worse | {a},{b},{l} | --columns image1,image2 --loser-column worse
player1,player2,player1_lost | {a},{b},{index} | --columns player1,player2 --winner-column player1_lost
a,b,loser | {a},{b},{l}
links,rechts,sieger | {a},{b},{w} | --columns links,rechts --winner-column sieger
""")  # noqa: E501
def test_duels_with_a_winner(check, header, row, asks):
    rows, expected = zip(*duels(draws=False), strict=True)
    check(written(header, (filled(row, values) for values in rows)), expected, asks)


@shapes("""
date,player1,player2,player3,player4,score1,score2 | {date},{a},{b},{c},{d},{x},{y} | --columns player1+player2,player3+player4
p1,p2,p3,p4,winner | {a},{b},{c},{d},{team} | --columns p1+p2,p3+p4
s2,score2,score1,p4,p1,p3,p2 | 0,{y},{x},{d},{a},{c},{b} | --columns p1+p2,p3+p4
a1,a2,b1,b2,score_a,score_b | {a},{b},{c},{d},{x},{y}
b1,a1,b2,a2,score_a,score_b | {c},{a},{d},{b},{x},{y}
Team 1 Player 1,Team 1 Player 2,Team 2 Player 1,Team 2 Player 2,Winner | {a},{b},{c},{d},Team {team}
player1,partner1,player2,partner2,winner | {a},{b},{c},{d},{second}
player,partner,opponent1,opponent2,result | {a},{b},{c},{d},{wl}
home1,home2,home3,away1,away2,away3,home_score,away_score | {a},,{b},{c},{d},,{x},{y}
loser_1,loser_2,winner_1,winner_2 | {l1},{l2},{w1},{w2}
winner,winner_partner,loser,loser_partner | {w1},{w2},{l1},{l2}
red_attack,red_defence,blue_attack,blue_defence,red_score,blue_score | {a},{b},{c},{d},{x},{y}
player1a,player1b,player2a,player2b,score1,score2 | {a},{b},{c},{d},{x},{y} | --columns player1a+player1b,player2a+player2b
team_a,team_b,winner | {a}/{b},{c}/{d},{w2} / {w1} | --team-separator /
winners,losers | {w1} and {w2},{l1} and {l2} | --team-separator ' and '
winners,losers | {w1} und {w2},{l1} und {l2} | --team-separator ' und '
winners,losers | {w1}-{w2},{l1}-{l2} | --team-separator -
team1,team1_p1,team1_p2,team2,team2_p1,team2_p2,winner | Us,{a},{b},Them,{c},{d},{label} | --columns team1_p1+team1_p2,team2_p1+team2_p2
red,blue,winner | {red},{blue},{colour}
n,s,e,w,ns,ew | {a},{b},{c},{d},{x},{y} | --columns n+s,e+w --score-columns ns,ew
""")  # noqa: E501
def test_doubles(check, header, row, asks):
    rows, expected = [], []
    for day, (a, b, c, d), places in season(4):
        won = places[0] + places[1] <= 5
        w1, w2, l1, l2 = (a, b, c, d) if won else (c, d, a, b)
        values = fields(day, a=a, b=b, c=c, d=d, w1=w1, w2=w2, l1=l1, l2=l2, second=w2)
        values |= {"x": 10 if won else day % 9, "y": day % 9 if won else 10, "team": 2 - won}
        values |= {"wl": "LW"[won], "red": [a, b], "blue": [c, d], "colour": ["blue", "red"][won]}
        rows.append(filled(row, values | {"label": ["Them", "Us"][won]}))
        expected.append(ballot([[w1, w2]], [[l1, l2]]))
    check(written(header, rows), expected, asks)


@shapes("""
match,side,player,outcome | {n},{side},{name},{word}
player,won,team_id,game_id | {name},{won},{team},{n}
game,player,team,winner | {n},{name},{side},{winner}
game,player,team,kills,team_score | {n},{name},{side},{place},{score} | --best highest
game,player,team,rank | {n},{name},{team},{rank}
game,player,faction,result | {n},{name},{side},{word} | --team-column faction
game,player,result | {n},{name},{word} | --team-column result
""")
def test_doubles_with_a_row_for_each_player(check, header, row, asks):
    rows, expected = [], []
    for day, seats, places in season(4):
        first = places[0] + places[1] <= 5
        for seat, name in enumerate(seats):
            won = first == (seat < 2)
            values = fields(day, name=name, won=int(won), rank=2 - won, place=places[seat])
            values |= {"side": ["red", "blue"][seat // 2], "winner": ["blue", "red"][first]}
            values |= {"team": 2 * day + seat // 2, "word": ["Defeat", "Victory"][won]}
            rows.append(filled(row, values | {"score": 21 if won else day % 19}))
        expected.append(ballot(*[[seats[:2]], [seats[2:]]][:: 1 if first else -1]))
    check(written(header, rows), expected, asks)


def races():
    for day, seats, places in season(5):
        order = [name for _, name in sorted(zip(places, seats, strict=True))]
        yield day, seats, places, order


@shapes("""
Track,Pos,No,Driver,Team,Points | Vale {n},{place},{id},{name},{crew},{points}
lauf,driver,position | {n},{name},{place}
race,driver,position | {n},{name},{place}*
race,runner,time | {n},{name},{clock} PB
round,golfer,score | {n},{name},{par} | --best lowest
race,rider,time | {n},{name},{gap}
game,player,position,score | {n},{name},{seat},{points} | --rank-column score --best highest
voter,item,value | {n},{name},{stars} | --best highest
game,player,score,winner | {n},{name},{points},{won} | --rank-column score --best highest
event,swimmer,time | {n},{name},{clock}
date,athlete,result | {date},{name},1:{clock}.5
game_id,name,points | {n},{name},{points} | --best highest
round,player,score | {n},{name},{thousands} | --best highest --decimal point
user,movie,rating | u{n},{name},{stars} stars | --best highest
round,golfer,strokes | {n},{name},7{place} | --best lowest
Runde,Spieler,Punkte | {n},{name},{points} | --item-column Spieler --rank-column Punkte --ballot-columns Runde --best highest
""")  # noqa: E501
def test_races_with_a_row_for_each_runner(check, header, row, asks):
    rows, expected = [], []
    for day, seats, places, order in races():
        for name, place in zip(seats, places, strict=True):
            values = fields(day, name=name, place=place, id=NUMBERS[name], stars=6 - place)
            values |= {"crew": f"Crew {NUMBERS[name] // 2}", "points": 60 - 11 * place + day % 4}
            values |= {"clock": f"{7 + place}:{59 - day:02}", "thousands": f"{1300 - 99 * place:,}"}
            values["par"] = ["-4", "-1", "E", "+2", "+10"][place - 1]
            values["seat"] = seats.index(name) + 1
            gap = ["4:01:22", "+5.2", "+59.9", "+1:02", "+1 lap"][place - 1]
            rows.append(filled(row, values | {"gap": gap, "won": place == 1}))
        expected.append(ballot(*([name] for name in order)))
    check(written(header, rows), expected, asks)


def test_a_race_with_two_categories_is_two_ballots(check):
    categories = {"M": PLAYERS[:4], "W": PLAYERS[4:]}
    rows = [
        [race, category, name, place]
        for race in range(5)
        for category, names in categories.items()
        for place, name in enumerate(names, 1)
    ]
    expected = [ballot(*([name] for name in names)) for names in categories.values()] * 5
    check(written("race,category,runner,place", rows), expected)


@shapes("""
race,driver,position | {n},{name},{ranked}
race,driver,position,status | {n},{name},{blank},{status}
race,driver,position,time | {n},{name},{blank},{time}
race,driver,time | {n},{name},{time}
""")
def test_quitting_ties_for_last(check, header, row, asks):
    rows, expected = [], []
    for day, seats, places, order in races():
        for name, place in zip(seats, places, strict=True):
            values = fields(day, name=name, ranked=place, blank=place, time=f"2{place}:00")
            if place > 3:
                values |= {"ranked": "Ret", "blank": "", "time": "DNF"}
            rows.append(filled(row, values | {"status": "Gearbox" if place > 3 else "Finished"}))
        expected.append(ballot(*([name] for name in order[:3]), order[3:]))
    check(written(header, rows), expected, asks)


@shapes("""
id,set,A,B,C,D,E,Most,Least | 1,{n},{a},{b},{c},{d},{e},{best},{worst}
worst,best,option1,option2,option3,option4,option5 | {worst},{best},{a},{b},{c},{d},{e}
id,shown,best,worst | {n},{a};{b};{c};{d};{e},{best},{worst}
item1,item2,item3,item4,item5,best,worst | {a},{b},{c},{d},{e},{top},{bottom}
""")
def test_the_best_and_the_worst_of_five(check, header, row, asks):
    rows, expected = [], []
    for day, (a, b, c, d, e), places, order in races():
        values = fields(day, a=a, b=b, c=c, d=d, e=e, best=order[0], worst=order[-1])
        rows.append(
            filled(row, values | {"top": places.index(1) + 1, "bottom": places.index(5) + 1})
        )
        expected.append(ballot(order[:1], order[1:-1], order[-1:]))
    check(written(header, rows), expected, asks)


@shapes("""
id,block,item,value | {half},{odd},{name},{value} | --best highest
respondent,task,item,best,worst | {half},{odd},{name},{best},{worst}
trial,option,choice | {n},{name},{word}
""")
def test_the_best_and_the_worst_with_a_row_for_each_item(check, header, row, asks):
    rows, expected = [], []
    for day, seats, places, order in races():
        for name, place in zip(seats, places, strict=True):
            best, worst = int(place == 1), int(place == 5)
            values = fields(day, name=name, best=best, worst=worst, value=best - worst)
            values |= {"half": day // 2, "odd": day % 2, "word": "best" * best + "worst" * worst}
            rows.append(filled(row, values))
        expected.append(ballot(order[:1], order[1:-1], order[-1:]))
    check(written(header, rows), expected, asks)


@shapes("""
winner,seat1,seat2,seat3,seat4,seat5 | {best},{a},{b},{c},{d},{e}
north,east,south,west,centre,winner | {a},{b},{c},{d},{e},{best}
model_a,model_b,model_c,model_d,model_e,chosen | {a},{b},{c},{d},{e},{letter}
winner,loser1,loser2,loser3,loser4 | {best},{o1},{o2},{o3},{o4} | --columns winner..loser4 --winner-column winner
""")  # noqa: E501
def test_the_winner_of_five(check, header, row, asks):
    rows, expected = [], []
    for day, (a, b, c, d, e), places, (best, o1, o2, o3, o4) in races():
        values = fields(day, a=a, b=b, c=c, d=d, e=e, best=best, o1=o1, o2=o2, o3=o3, o4=o4)
        rows.append(filled(row, values | {"letter": "ABCDE"[places.index(1)]}))
        expected.append(ballot([best], [o1, o2, o3, o4]))
    check(written(header, rows), expected, asks)


def test_three_players_with_a_score_each(check):
    games = list(season(3))
    rows = [[x for n in range(3) for x in (s[n], 50 - 7 * p[n])] for _, s, p in games]
    expected = [ballot(*([s[p.index(place)]] for place in (1, 2, 3))) for _, s, p in games]
    check(written("player1,score1,player2,score2,player3,score3", rows), expected, "--best highest")


def ratings(voters):
    draw = random.Random(1)
    return [
        [min(5, max(1, round(5 - n + draw.gauss(0, 1)))) for n in range(5)] for _ in range(voters)
    ]


def by_value(values):
    levels = sorted({value for value in values if value != ""}, reverse=True)
    return ballot(*([PLAYERS[n] for n, v in enumerate(values) if v == level] for level in levels))


@pytest.mark.parametrize(
    ("before", "cells", "spelling"),
    [
        ("voter", "v{n}", "{}"),
        ("id,age,postcode", "{n},4{n},9{n}00", "{}.5"),
        ("Timestamp", "3/4/2024 9:00:00", "{} - Fair"),
        ("id", "{n}", "Strongly disagree,Disagree,Neutral,Agree,Strongly agree"),
    ],
)
def test_ratings_ask_which_end_is_best(check, before, cells, spelling):
    def spelt(value):
        return spelling.split(",")[value - 1] if "," in spelling else spelling.format(value)

    given = ratings(30)
    given[3][1] = given[7][0] = ""
    rows = [
        filled(cells, {"n": n}) + [value and spelt(value) for value in values]
        for n, values in enumerate(given)
    ]
    rows.append(["Total", *[""] * before.count(","), *range(5)])
    content = written(",".join([before, *PLAYERS[:5]]), rows)
    check(content, map(by_value, given), "--layout ranks --columns Ash..Fir --best highest")
    check(content, map(by_value, given), "--best highest", layout="ranks", columns="Ash..Fir")


@pytest.mark.parametrize("question", ["Give points", "Rank them (3 = best)"])
def test_points_that_happen_to_be_rankings_are_still_asked_about(check, question):
    given = [list(points) for points in permutations(range(1, 4))]
    content = written(",".join(f"{question} [{name}]" for name in PLAYERS[:3]), given)
    check(content, map(by_value, given), "--best highest")


@pytest.mark.parametrize(
    ("header", "asks"),
    [
        ("Skater,J1,J2,J3,J4,Total", "--best highest"),
        ("model,maths,code,law,trivia,Average", "--transpose --best highest"),
    ],
)
def test_scores_with_a_row_for_each_item(check, header, asks):
    given = ratings(4)
    rows = [[name, *scores, sum(scores)] for name, *scores in zip(PLAYERS, *given, strict=False)]
    check(written(header, rows), map(by_value, given), asks)


def test_ranks_and_orderings_with_a_column_for_each_voter(check):
    orders = [order for *_, order in races()][:1] * 2
    orders += [orders[0][::-1], orders[0][2:] + orders[0][:2]]
    expected = [ballot(*([name] for name in order)) for order in orders]
    ranks = [[name, *(order.index(name) + 1 for order in orders)] for name in sorted(orders[0])]
    check(written("Wine,Ana,Bo,Cy,Di", ranks), expected)
    check(written("Wine,Ana,Bo,Cy,Di", ranks), expected, layout="ranks")
    check(
        written("Wine,Ana,Bo,Cy,Di", ranks),
        expected,
        "--transpose",
        layout="ranks",
        columns="Ana..Di",
    )
    places = [[n + 1, *names] for n, names in enumerate(zip(*orders, strict=True))]
    check(written("Rank,Ana,Bo,Cy,Di", places), expected, "--transpose --layout orderings")


@shapes("""
a,b,a_wins,b_wins,ties | {a},{b},{won},{lost},{drawn}
model_b,model_a,draws,wins_a,wins_b | {b},{a},{drawn},{won},{lost}
player,opponent,wins,draws,losses | {a},{b},{won},{drawn},{lost}
winner,loser,winner_wins,loser_wins | {a},{b},{won},{lost} | --wins-columns winner_wins,loser_wins
left,right,votes_left,votes_right | {a},{b},{won},{lost}
""")
def test_counted_wins(check, header, row, asks):
    rows, expected = [], []
    for n, (a, b) in enumerate(combinations(PLAYERS[:5], 2)):
        won, lost, drawn = 9 + n, n % 4, n % 3 * ("drawn" in row)
        rows.append(filled(row, {"a": a, "b": b, "won": won, "lost": lost, "drawn": drawn}))
        expected += [ballot([a], [b])] * won + [ballot([b], [a])] * lost + [ballot([a, b])] * drawn
    check(written(header, rows), expected, asks)


def test_a_rows_counted_wins_and_losses_take_turns(read):
    result = read("a,b,x,y\nAsh,Elm,64,32\n", wins_columns="x,y", in_order=True)
    assert [ranking[0] for ranking in result.rankings] == ["Ash", "Ash", "Elm"] * 32


def test_a_column_that_may_count_each_row_is_asked_about(check):
    rows = [[a, b, 9 - n] for n, (a, b) in enumerate(permutations(PLAYERS[:3], 2))]
    expected = [ballot([a], [b]) for a, b, count in rows for _ in range(count)]
    check(written("winner,loser,n", rows), expected, "--count-column n")
    rows[0][2], expected = 10, expected + expected[:1]
    check(written("winner,loser,Anzahl", rows), expected, "--count-column Anzahl")
    rows = [[a, b, 5000 + count] for a, b, count in rows]
    check(written("winner,loser,student", rows), [ballot([a], [b]) for a, b, _ in rows])


def test_a_last_place_under_another_name_is_asked_about(check):
    orders = [order for *_, order in races()]
    expected = [ballot(*([name] for name in order)) for order in orders]
    asks = "--layout orderings --columns 1st..Last"
    check(written("1st,2nd,3rd,4th,Last", orders), expected, asks)


def test_the_winner_of_a_toss_is_not_taken_for_that_of_the_game(refusal):
    rows = [[v["a"], v["b"], v["a"], v["w"]] for v, _ in duels(draws=False)]
    assert "--winner-column victorious" in refusal(written("a,b,toss_winner,victorious", rows))


@shapes("""
date,team,opponent,result | {date},{a},{b},{wl}
game_id,team,opp,pts,opp_pts | {n},{a},{b},{sa},{sb}
player,opponent,result | {a},{b},{wl}
date,team1,team2,score1,score2 | {date},{a},{b},{sa},{sb} | --rows-per-game 2
""")
@pytest.mark.parametrize("arrange", [list, sorted])
def test_a_game_that_is_listed_from_both_sides_counts_once(check, header, row, asks, arrange):
    rows, expected = [], []
    for own, game in duels(draws=True):
        other = own | {"a": own["b"], "b": own["a"], "sa": own["sb"], "sb": own["sa"]}
        rows += [(v["a"], filled(row, v)) for v in (own, other | {"wl": own["lw"]})]
        expected.append(game)
    check(written(header, (cells for _, cells in arrange(rows))), expected, asks)


def test_a_game_against_an_opponent_with_no_rows_still_counts(check):
    rows = [["Ash", "Elm", "W"], ["Ash", "Oak", "L"], ["Elm", "Ash", "L"], ["Elm", "Yew", "W"]]
    expected = [ballot(["Ash"], ["Elm"]), ballot(["Oak"], ["Ash"]), ballot(["Elm"], ["Yew"])]
    check(written("date,player,opponent,result", (["2024-01-01", *row] for row in rows)), expected)


def test_tied_marks_of_an_election_are_no_teams(read):
    rows = [["|".join(pair), "undervote"] for pair in combinations(PLAYERS[:4], 2)]
    rows += [[name, "undervote"] for name in PLAYERS[:4]]
    assert read(written("rank1,rank2", rows)).rankings[0] == [["Ash", "Birch"]]


def test_a_file_without_a_header_is_asked_about_once(check):
    orders = [*permutations(PLAYERS[:3])]
    expected = [ballot(*([name] for name in order)) for order in orders]
    check(written(",".join(orders[0]), orders[1:]), expected, "--no-header --layout orderings")


def test_a_return_match_is_no_mirror_image(check):
    games = [(a, b, min(a, b)) for a, b in permutations(PLAYERS, 2)]
    expected = [ballot([w], [a if w == b else b]) for a, b, w in games]
    check(written("home,away,winner", games), expected)


def test_names_with_a_separator_are_no_teams_unless_their_parts_recur(check):
    clubs = ["Brighton & Hove", "Trinidad & Tobago", "lab/small", "lab/large", "Li, Wei", "Li, Na"]
    clubs += [f"{model}-{size}b" for model in ("ash", "elm", "oak") for size in (7, 13, 70)]
    games = list(combinations(clubs, 2))
    check(written("winner,loser", games), [ballot([w], [lost]) for w, lost in games])


def test_a_bye_is_no_game_but_a_player_may_be_called_so(read):
    content = "white,black,result\nAsh,Elm,1-0\nOak,{0},1-0\n{1},Ash,{2}\n"
    assert read(content.format("BYE", "(bye)", "0-1")).rankings == [["Ash", "Elm"]]
    assert len(read(content.format("Bye", "Bye", "1-0")).rankings) == 3


def test_a_crosstable_is_not_read_as_ranks(refusal):
    assert "crosstable" in refusal(",a,b,c\na,,1,2\nb,2,,1\nc,1,2,\n")


def test_one_question_settles_every_doubt(check):
    rows = [
        ["01/02/2024", n, name, f"{n + 1},{p}00"] for n in range(3) for p, name in enumerate("ab")
    ]
    content = "date;game;player;score\n" + "".join(";".join(map(str, row)) + "\n" for row in rows)
    asks = "--best highest --decimal point --time-format dmy"
    check(content, [ballot(["b"], ["a"])] * 3, asks)


@pytest.mark.parametrize(
    ("content", "options", "covariates"),
    [
        ("model_b,model_a,winner,len_a,len_b\ny,x,a,8,2", ["n=len_a,len_b"], {"x": 8, "y": 2}),
        ("loser,winner,lw,ll\ny,x,8,", ["n=lw,ll"], {"x": 8}),
        ("race,driver,pos,grid\n1,x,1,8\n1,y,2,2\n1,z,DNS,1", ["n=grid"], {"x": 8, "y": 2}),
        ("a1,a2,b1,b2,winner,u,v\nx,y,z,,a,8,2", ["n=u,v"], {"team 1": 8, "z": 2}),
    ],
)
def test_covariates_go_with_their_sides(read, content, options, covariates):
    columns = {"columns": "a1+a2,b1+b2"} if "a1" in content else {}
    (message,) = read(content + "\n", covariate=options, **columns).messages
    assert message["covariates"] == {"n": covariates}


def test_a_long_table_takes_the_users_words_for_a_win(read):
    content = "spiel,wer,wie\n1,a,nein\n1,b,ja\n"
    flags = {"ballot_columns": "spiel", "item_column": "wer", "winner_column": "wie"}
    assert read(content, **flags, winner_values="ja,nein").rankings == [["b", "a"]]


def test_a_team_can_be_at_home(read):
    content = "home1,home2,away1,away2,winner\nx,y,u,v,away\n"
    (message,) = read(content, columns="home1+home2,away1+away2").messages
    assert message["teams"][message["home"]] == ["x", "y"]


@pytest.mark.parametrize("cell", ["{} -> {} -> {}", "1. {}, 2. {}, 3. {}"])
def test_arrows_and_numbers_in_a_list_are_no_part_of_a_name(check, cell):
    orders = [*permutations(PLAYERS[:3])]
    rows = [[n, cell.format(*order)] for n, order in enumerate(orders)]
    check(written("id,ranking", rows), [ballot(*([name] for name in order)) for order in orders])


def test_a_time_that_is_no_races_is_asked_about(refusal):
    assert "--best highest" in refusal("game,player,survival time\n1,Ash,20:10\n1,Elm,9:30\n")
