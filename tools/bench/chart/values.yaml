round: 0
