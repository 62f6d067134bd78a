"""What a stream counts whichever model it uses: its items, its voters and its pace."""
