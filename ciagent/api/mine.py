"""`mine-checks` and its screen of stored answers, for Python users."""

from ciagent import mine
from ciagent.api.notebook import displayed
from ciagent.mine import screen

mine_checks = displayed(mine.mine_checks)
screen_answers = displayed(screen.screen_answers)
